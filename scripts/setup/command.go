package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// commandTimeout is far longer than the slowest build takes on two cores.
const commandTimeout = time.Hour

// command is a program's arguments, and additions to its environment.
type command struct {
	args []string
	env  []string
}

func cmd(args ...string) command { return command{args: args} }

func (c command) withEnv(env ...string) command {
	c.env = env
	return c
}

// runCommand returns what the command printed. An error holds the end of it.
func runCommand(ctx context.Context, c command) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	process := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	process.Env = append(os.Environ(), c.env...)
	process.Stdout, process.Stderr = &stdout, &stderr
	// sudo passes this signal on, and dpkg can finish what it is writing.
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.WaitDelay = 30 * time.Second
	if err := process.Run(); err != nil {
		return "", fmt.Errorf("%s: %w%s%s", strings.Join(c.args, " "), err, tail(stdout.String()), tail(stderr.String()))
	}
	return stdout.String(), nil
}

// tail returns the last lines of some output, each on a new, indented line.
func tail(output string) string {
	const keep = 20
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	var text strings.Builder
	for _, line := range lines[max(0, len(lines)-keep):] {
		text.WriteString("\n    " + line)
	}
	return text.String()
}
