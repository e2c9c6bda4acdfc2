// Package cli is the b7lab command line.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/supervisor"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Streams are the standard streams. They are files, since exec passes them into the lab.
type Streams struct{ In, Out, Err *os.File }

// Exit statuses.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// exitStatus ends the command without a message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the command line, found before any work is done.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

var errInterrupted = errors.New("interrupted")

// app is what the commands share.
type app struct {
	Streams
	name string
	lab  *lab.Lab
	bin  tools.Dir
}

// Run runs a b7lab command and returns its exit status.
func Run(args []string, streams Streams) int {
	ctrllog.SetLogger(logr.Discard())
	a := &app{Streams: streams}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()

	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.Is(err, errInterrupted):
		fmt.Fprintln(a.Err, "b7lab:", err)
		return exitInterrupted
	case a.lab == nil || errors.As(err, &usageError{}):
		fmt.Fprintf(a.Err, "b7lab: %v\nSee: %s --help\n", err, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(a.Err, "b7lab:", err)
	return exitFailure
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "b7lab",
		Short: "Run Cluster API and the Beskar7 provider against virtual servers, on this machine",
		Example: `  b7lab up
  eval "$(b7lab env)"
  b7lab example machine | kubectl apply -f -
  b7lab status
  b7lab down`,
		Version:       versionLine(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			if a.lab, err = lab.New(lab.Options{Name: a.name, Progress: a.Err}); err == nil {
				a.bin, err = tools.Locate()
			}
			return err
		},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.PersistentFlags().StringVar(&a.name, "name", "", `which lab (default $B7LAB_NAME, or else "default")`)
	root.AddCommand(a.doctor(), a.up(), a.down(), a.demo(), a.status(), a.env(), a.exec(), a.example(), a.logs(), a.console(),
		a.fault(), a.heal(), a.hold(), a.resume(), a.power(), a.init(), a.run(), a.chaos(), a.collect(), a.cache(), a.version(), a.tilt())
	root.AddCommand(&cobra.Command{
		Use:    supervisor.Command + " STAGE NAME",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE:   interruptible(func(ctx context.Context, args []string) error { return supervisor.Main(ctx, args[0], args[1]) }),
	})
	a.addCompletions(root)
	return root
}

// interruptible gives run a context that ends on the first Ctrl-C. The second
// ends the process.
func interruptible(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		signalled, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		ctx, cancel := context.WithCancelCause(cmd.Context())
		defer cancel(nil)
		context.AfterFunc(signalled, func() {
			cancel(errInterrupted)
			stop()
		})
		return run(ctx, args)
	}
}

// print writes a command's result to the standard output, unless making it has failed.
func (a *app) print(text string, err error) error {
	if err == nil {
		_, err = fmt.Fprint(a.Out, text)
	}
	return err
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, command := range cmd.Commands() {
			names = append(names, command.Name())
		}
		if len(args) == 0 {
			return usagef("%s needs one of: %s", use, strings.Join(names, ", "))
		}
		return usagef("%s has no %q; use one of: %s", use, args[0], strings.Join(names, ", "))
	}}
	cmd.AddCommand(commands...)
	var examples []string
	for _, command := range commands {
		first, _, _ := strings.Cut(command.Example, "\n")
		examples = append(examples, first)
	}
	cmd.Example = strings.Join(examples, "\n")
	return cmd
}

// addFormatFlag gives a command that prints a table the choice of JSON.
func addFormatFlag(cmd *cobra.Command, format *string) {
	cmd.Flags().StringVarP(format, "output", "o", "table", "table or json")
	completeFlag(cmd, "output", oneOf("table", "json"))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *format != "table" && *format != "json" {
			return usagef("--output must be table or json, not %q", *format)
		}
		return nil
	}
}

func toJSON(value any) (string, error) {
	text, err := json.MarshalIndent(value, "", "  ")
	return string(text) + "\n", err
}
