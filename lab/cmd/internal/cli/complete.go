package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// completionTimeout keeps a lab that hangs from hanging the shell.
const completionTimeout = 2 * time.Second

// addCompletions adds shell completion to a command and its subcommands. The placeholders
// in a usage line, such as HOST, decide what is offered for an argument.
func (a *app) addCompletions(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.addCompletions(child)
	}
	if !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = a.completeArgument
	}
	for name, values := range map[string]func() []string{
		"name":     state.Names,
		"host":     a.hostNames,
		"os":       oneOf(string(lab.OSTiny), string(lab.OSKubeadm), string(lab.OSKubeadmPrevious), string(lab.OSDebian), string(lab.OSOwn)),
		"cluster":  oneOf(state.ClusterNames()...),
		"clusters": oneOf("1", "2"),
	} {
		if cmd.LocalFlags().Lookup(name) != nil {
			completeFlag(cmd, name, values)
		}
	}
}

func completeFlag(cmd *cobra.Command, name string, values func() []string) {
	// It fails only for a flag that is unknown or has a function already.
	_ = cmd.RegisterFlagCompletionFunc(name, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return values(), cobra.ShellCompDirectiveNoFileComp
	})
}

func oneOf(values ...string) func() []string { return func() []string { return values } }

func (a *app) completeArgument(cmd *cobra.Command, args []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
	words := slices.Concat(strings.Fields(cmd.Use)[1:], make([]string, len(args)+1))
	directive := cobra.ShellCompDirectiveNoFileComp
	switch word := strings.Trim(words[len(args)], "[]"); {
	case words[0] == "--":
		directive = cobra.ShellCompDirectiveDefault
	case strings.HasPrefix(words[0], "SCENARIO"):
		for _, s := range append(scenario.Builtins(true), scenario.Rehearsals()...) {
			choices = append(choices, cobra.CompletionWithDesc(s.Name, s.Description))
		}
		directive = cobra.ShellCompDirectiveDefault
	case strings.Contains(word, "|"):
		choices = strings.Split(word, "|")
	case word == "KIND":
		for _, kind := range fault.Kinds {
			choices = append(choices, cobra.CompletionWithDesc(kind.Name, kind.Effect))
		}
	case word == "HOST" && (words[0] != "KIND" || !kindOf(args[0]).WholeLab), word == "OTHER" && kindOf(args[0]).Pair:
		choices = a.hostNames()
	}
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, typed) }), directive
}

func kindOf(name string) fault.Kind {
	kind, _ := fault.Find(name)
	return kind
}

// hostNames opens the lab itself, since during completion --name is parsed after a.lab is set.
func (a *app) hostNames() (names []string) {
	l, err := lab.New(lab.Options{Name: a.name})
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	status, _ := l.Status(ctx) // With no lab there is nothing to offer.
	for _, host := range status.Hosts {
		names = append(names, host.Name)
	}
	return names
}
