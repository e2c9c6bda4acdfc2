package manager

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"regexp"
	"strings"

	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
)

// Main runs the manager as a command, until ctx ends.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	opts, err := parseFlags(args, stdout, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	ctrl.SetLogger(opts.Log)
	klog.SetLogger(opts.Log)
	// net/http quotes there what a server sends unasked, and a BMC could repeat a password.
	log.SetOutput(io.Discard)
	restConfig, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the Kubernetes API: %w; pass --kubeconfig or run in a pod", err)
	}
	return Run(ctx, restConfig, opts)
}

// ignored is the help of flags that let a Deployment which was written for the
// original Beskar7 start.
const ignored = "Ignored: the CRDs do all validation, so there is no webhook."

// mostVerbose is the last log level at which the Kubernetes client does not
// print bodies, and so every Secret that the manager reads.
const mostVerbose = zapcore.Level(-7)

// commandLine is the flags, and the values that they set.
type commandLine struct {
	flags   *flag.FlagSet
	opts    Options
	logging zap.Options
	webhook bool
	pools   bool
	// proxy is parsed afterwards, because package flag would quote a bad value.
	proxy string
}

func newCommandLine() *commandLine {
	c := &commandLine{
		flags:   flag.NewFlagSet("manager", flag.ContinueOnError),
		opts:    DefaultOptions(),
		logging: zap.Options{TimeEncoder: zapcore.ISO8601TimeEncoder, StacktraceLevel: zapcore.PanicLevel},
	}
	c.opts.bind(c.flags)
	c.flags.StringVar(&c.proxy, "bmc-proxy", "",
		"The `URL` of a proxy for all BMC traffic: http(s)://[user:password@]host[:port]. Proxy variables never apply to BMCs.")
	config.RegisterFlags(c.flags)
	c.logging.BindFlags(c.flags)
	c.flags.Lookup("zap-log-level").Usage += ". Levels above 7 count as 7, because they would print Secrets."
	c.flags.Lookup("zap-time-encoding").Usage = "The form of times in the log: epoch, millis, nano, iso8601, rfc3339 or rfc3339nano. (default iso8601)"
	c.flags.BoolVar(&c.webhook, "enable-webhook", false, ignored)
	c.flags.Int("webhook-port", 0, ignored)
	c.flags.String("webhook-cert-dir", "", ignored)
	c.flags.BoolVar(&c.pools, "enable-host-pools", false, "The original Beskar7's. Only false is accepted, since there are no host pools.")
	return c
}

// Flags returns the manager's flags, for their documentation.
func Flags() *flag.FlagSet { return newCommandLine().flags }

// parseFlags returns valid options with a logger that writes to stderr. Help goes to stdout.
func parseFlags(args []string, stdout, stderr io.Writer) (Options, error) {
	c := newCommandLine()
	fs, opts := c.flags, &c.opts
	fs.SetOutput(io.Discard)
	if err := fs.Parse(args); errors.Is(err, flag.ErrHelp) {
		fs.SetOutput(stdout)
		fs.Usage()
		return Options{}, err
	} else if err != nil {
		return Options{}, fmt.Errorf("%s; see --help", withoutLogin(err.Error()))
	}
	if fs.NArg() > 0 {
		return Options{}, fmt.Errorf("unexpected argument %q; write a flag as --name=value", withoutLogin(fs.Arg(0)))
	}
	if c.pools {
		return Options{}, errors.New("--enable-host-pools: host pools are not supported; remove the flag, and register each host in its machines' namespace")
	}
	var err error
	if opts.BMCProxy, err = redfish.ParseProxy(c.proxy); err != nil {
		return Options{}, fmt.Errorf("--bmc-proxy: %w", err)
	}
	if c.logging.Level != nil && c.logging.Level.Enabled(mostVerbose-1) {
		c.logging.Level = mostVerbose
	}
	opts.BootstrapURLBase = strings.TrimRight(strings.TrimSpace(opts.BootstrapURLBase), "/")
	opts.Log = zap.New(zap.UseFlagOptions(&c.logging), zap.WriteTo(stderr))

	askedToLead := false
	fs.Visit(func(f *flag.Flag) {
		askedToLead = askedToLead || (f.Name == "leader-elect" && opts.LeaderElect)
		if f.Usage == ignored {
			opts.Log.Info("Ignoring a webhook flag, because the CRDs do all validation", "flag", "--"+f.Name)
		}
	})
	if opts.Controllers == ControllersNone && (askedToLead || c.webhook) {
		return Options{}, errors.New("--controllers=none serves only callbacks; remove --leader-elect=true and --enable-webhook")
	}
	return *opts, opts.validate()
}

// withoutLogin hides the user and password of a proxy URL that went astray on
// the command line.
func withoutLogin(text string) string {
	return regexp.MustCompile(`[^\s"]*@`).ReplaceAllString(text, "...@")
}
