package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
)

// shownOutput is how many of a command's last lines are shown.
const shownOutput = 40

func (p *play) exec(ctx context.Context, action scenario.Exec) error {
	return p.execIn(ctx, p.scenario.Dir, action)
}

func (p *play) execIn(ctx context.Context, dir string, action scenario.Exec) error {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer nothing.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	output := make(chan string, 1)
	go func() { output <- process.TailOf(reader, shownOutput) }()

	ctx, cancel := context.WithTimeoutCause(ctx, action.Within, fmt.Errorf("the command has not ended after %s; give it longer with within", action.Within))
	defer cancel()
	status, err := p.lab.Exec(ctx, lab.Command{Args: action.Args, Dir: dir, Stdin: nothing, Stdout: writer, Stderr: writer})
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
		p.show.Note(text)
	default:
		err = fmt.Errorf("%w\nThe end of its output:\n%s", err, text)
	}
	return err
}
