package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/lab"
)

func (a *app) env() *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the exports that point a shell at the lab",
		Example: `  eval "$(b7lab env)"`,
		Args:    cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			env, err := a.lab.Env(ctx)
			for _, variable := range env {
				name, value, _ := strings.Cut(variable, "=")
				fmt.Fprintf(a.Out, "export %s=%s\n", name, shellQuote(value))
			}
			return err
		}),
	}
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// shellQuote makes text one word for a POSIX shell.
func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return printable.ShellQuoted(text)
}

func (a *app) exec() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "exec -- COMMAND [ARGUMENT...]",
		Short:   "Run a command inside the lab's network, with the lab's environment",
		Example: "  b7lab exec -- kubectl get physicalhosts -o wide\n  b7lab exec -- bash",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("exec needs a command, as in: b7lab exec -- kubectl get physicalhosts")
			}
			return a.standIn(cmd.Context(), args, a.lab.Exec)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// standIn runs a program that gets this process's files and signals, and gives it its exit status.
func (a *app) standIn(ctx context.Context, args []string, run func(context.Context, lab.Command) (int, error)) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	status, err := run(ctx, lab.Command{Args: args, Stdin: a.In, Stdout: a.Out, Stderr: a.Err, Signals: signals})
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}
