package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompletion(t *testing.T) {
	const files, noFiles = ":0", ":4"
	for line, want := range map[string][]string{
		"fault bmc-k":            {"bmc-kill", noFiles},
		"fault bmc-kill h":       {noFiles}, // No lab runs.
		"run cycle bmc-hu":       {"bmc-hung", files},
		"run mo":                 {"move", files},
		"exec x":                 {files},
		"down x":                 {noFiles},
		"status -o j":            {"table", "json", noFiles},
		"collect -o j":           {files},
		"example machine --os t": {"tiny", "kubeadm", "kubeadm-previous", "debian", "own", noFiles},
		"ti":                     {noFiles},
	} {
		_, stdout, _ := run(t, cobra.ShellCompNoDescRequestCmd+" "+line)
		assert.Equal(t, want, strings.Fields(stdout), line)
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		status, script, _ := run(t, "completion "+shell)
		assert.Zero(t, status)
		assert.Contains(t, script, cobra.ShellCompRequestCmd)
	}
}

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, "b7lab ", cmd.CommandPath())
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(strings.NewReplacer(" | ", "#", " > ", "#").Replace(line), "#")
			if words := strings.Fields(line); len(words) > 0 && words[0] == "b7lab" {
				found, args, err := (&app{}).root().Find(words[1:])
				require.NoError(t, err, line)
				require.NoError(t, found.ParseFlags(args), line)
				assert.NoError(t, found.ValidateArgs(found.Flags().Args()), line)
			}
		}
		for _, child := range cmd.Commands() {
			if !child.Hidden {
				visit(child)
			}
		}
	}
	visit((&app{}).root())
}
