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

// parseFlags returns valid options with a logger that writes to stderr. Help goes to stdout.
func parseFlags(args []string, stdout, stderr io.Writer) (Options, error) {
	fs := flag.NewFlagSet("manager", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	opts := DefaultOptions()
	opts.bind(fs)
	config.RegisterFlags(fs)
	logging := zap.Options{TimeEncoder: zapcore.ISO8601TimeEncoder, StacktraceLevel: zapcore.PanicLevel}
	logging.BindFlags(fs)
	// These let a Deployment that was written for the original Beskar7 start.
	const ignored = "Ignored: the CRDs do all validation, so there is no webhook."
	webhook := fs.Bool("enable-webhook", false, ignored)
	fs.Int("webhook-port", 0, ignored)
	fs.String("webhook-cert-dir", "", ignored)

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
	opts.Log = zap.New(zap.UseFlagOptions(&logging), zap.WriteTo(stderr))

	askedToLead := false
	fs.Visit(func(f *flag.Flag) {
		askedToLead = askedToLead || (f.Name == "leader-elect" && opts.LeaderElect)
		if f.Usage == ignored {
			opts.Log.Info("Ignoring a webhook flag, because the CRDs do all validation", "flag", "--"+f.Name)
		}
	})
	if opts.Controllers == ControllersNone && (askedToLead || *webhook) {
		return Options{}, errors.New("--controllers=none serves only callbacks; remove --leader-elect=true and --enable-webhook")
	}
	return opts, opts.validate()
}
