// Package plugin has the commands of kubectl b7.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/beskar7-lab/beskar7/internal/printable"
)

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams

	kubectl *genericclioptions.ConfigFlags
}

// Main runs a command line, and returns its exit status.
func Main(ctx context.Context, version string, args []string, streams genericiooptions.IOStreams) int {
	a := &app{IOStreams: streams, kubectl: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:           "kubectl-b7",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl b7"},
		Short:         "Enroll, check, look at and reboot the servers of Beskar7",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	a.kubectl.AddFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// The rest of a word such as -pSECRET is not repeated.
		cause, _, _ := strings.Cut(err.Error(), " in -")
		return fmt.Errorf("%s; see %s --help", cause, cmd.CommandPath())
	})
	root.AddCommand(a.enroll(), a.check(), a.status(), a.describe(), a.reboot(), a.maintenance(), a.record())
	root.SetArgs(args)
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(a.ErrOut, "error:", printable.Text(err.Error()))
		return 1
	}
	return 0
}

// takes is cobra.RangeArgs with a message that repeats no argument, since one may be a password.
func takes(count int, usage string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return errors.New(cmd.Name() + " takes " + usage + "; see " + cmd.CommandPath() + " --help")
		}
		return nil
	}
}
