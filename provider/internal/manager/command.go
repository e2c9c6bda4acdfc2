package manager

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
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
	restConfig, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the Kubernetes API: %w; pass --kubeconfig or run in a pod", err)
	}
	return Run(ctx, restConfig, opts)
}

// ignored is the help of flags that let a Deployment which was written for the
// original Beskar7 start.
const ignored = "Ignored: the CRDs do all validation, so there is no webhook."

// commandLine is the flags, and the values that they set.
type commandLine struct {
	flags   *flag.FlagSet
	opts    Options
	logging zap.Options
	webhook bool
}

func newCommandLine() *commandLine {
	c := &commandLine{
		flags:   flag.NewFlagSet("manager", flag.ContinueOnError),
		opts:    DefaultOptions(),
		logging: zap.Options{TimeEncoder: zapcore.ISO8601TimeEncoder, StacktraceLevel: zapcore.PanicLevel},
	}
	c.opts.bind(c.flags)
	config.RegisterFlags(c.flags)
	c.logging.BindFlags(c.flags)
	c.flags.BoolVar(&c.webhook, "enable-webhook", false, ignored)
	c.flags.Int("webhook-port", 0, ignored)
	c.flags.String("webhook-cert-dir", "", ignored)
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
		return Options{}, fmt.Errorf("%w; see --help", err)
	}
	if fs.NArg() > 0 {
		return Options{}, fmt.Errorf("unexpected argument %q; write a flag as --name=value", fs.Arg(0))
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
