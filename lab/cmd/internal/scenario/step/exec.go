package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "exec", OneOf: []string{"command", "shell"}, Optional: []string{"within"},
		Doc: "Runs `command` (a list) or `shell` (text for `sh`) as `b7lab exec` does, in the directory of the scenario's file. " +
			"It must exit with 0; by default within 3 minutes",
		parse: parseExec,
		undo:  noUndo, // There is no telling what the command has done.
	})
}

// Exec runs a program in the lab, which must exit with 0.
type Exec struct {
	Args   []string
	Within time.Duration
}

// shownOutput is how many of a command's last lines are shown.
const shownOutput = 40

func parseExec(_ *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	a := Exec{Within: within(m.Get("within"))}
	node := either(body, m, "command", "shell")
	switch {
	case node.Name() == "shell":
		a.Args = []string{"sh", "-c", node.Text()}
	case node.IsScalar():
		node.Errorf("command is text, not a list; write [program, argument, ...], or use shell to run text with sh -c")
	default:
		for i, arg := range node.List("a word of the command") {
			if i == 0 {
				a.Args = append(a.Args, arg.Word())
			} else {
				a.Args = append(a.Args, arg.Raw())
			}
		}
	}
	if strings.ContainsRune(strings.Join(a.Args, ""), 0) {
		node.Errorf("%s holds a NUL character, which no program can be given; put a backslash in single quotes", node.Name())
	}
	return a
}

func (Exec) Scope() Scope { return Scope{Arbitrary: true} }

func (a Exec) Run(ctx context.Context, e *Env) error {
	devNull, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer devNull.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	output := make(chan string, 1)
	go func() { output <- process.TailOf(reader, shownOutput) }()

	ctx, cancel := context.WithTimeoutCause(ctx, a.Within, fmt.Errorf("the command has not ended after %s; give it longer with within", a.Within))
	defer cancel()
	status, err := e.Lab.Exec(ctx, lab.Command{Args: a.Args, Dir: e.Dir, Stdin: devNull, Stdout: writer, Stderr: writer})
	// A background job may keep the pipe open.
	err = errors.Join(err, writer.Close(), reader.SetReadDeadline(time.Now().Add(time.Second)))
	text := <-output
	if text != "" {
		text = "    " + strings.ReplaceAll(text, "\n", "\n    ")
	}
	if err == nil && status != 0 {
		err = fmt.Errorf("expected: exit status 0\nactual:   exit status %d", status)
	}
	switch {
	case text == "":
	case err == nil:
		e.Show.Note(text)
	default:
		err = fmt.Errorf("%w\nThe end of its output:\n%s", err, text)
	}
	return err
}
