package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
)

// nextSteps says what to type to use command, for a user with this PATH.
func nextSteps(command, path string) string {
	const steps = "  b7lab doctor\n  b7lab demo\n"
	bin := filepath.Dir(command)
	problem := bin + " is not on your PATH"
	ours, _ := os.Stat(command)
	for _, dir := range filepath.SplitList(path) {
		first := filepath.Join(dir, filepath.Base(command))
		info, err := os.Stat(first)
		if err != nil {
			continue
		}
		if os.SameFile(info, ours) {
			return "Next, from any directory:\n\n" + steps
		}
		problem = "Your PATH finds " + first + " instead"
		break
	}
	if strings.Contains(bin, ":") {
		return fmt.Sprintf("A directory with a colon cannot be on PATH. Next, from any directory:\n\n  %s doctor\n", printable.ShellQuoted(command))
	}
	return fmt.Sprintf("%s, so add the first line to your shell's profile too. Next:\n\n  export PATH=%s:\"$PATH\"\n%s", problem, printable.ShellQuoted(bin), steps)
}
