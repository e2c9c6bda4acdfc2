package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/output/terminal"
)

const watchInterval = time.Second

// watchChanges shows what look returns whenever it is new, until ctx ends or look fails.
func watchChanges(ctx context.Context, look func(context.Context) (string, error), show func(string) error) error {
	for shown := ""; ; {
		text, err := look(ctx)
		if err == nil && text != shown {
			shown, err = text, show(text)
		}
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-time.After(watchInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

// display returns the show of watchChanges. Text for people gets a heading with
// the time, and on a terminal takes the place of the last.
func (a *app) display(forPeople bool) func(string) error {
	const clearScreen = "\x1b[H\x1b[2J"
	return func(text string) (err error) {
		heading := fmt.Sprintf("The lab %q, since %s:\n", a.lab.Name(), time.Now().Format(time.TimeOnly))
		switch {
		case !forPeople:
		case terminal.Is(a.Out) && os.Getenv("TERM") != "dumb":
			text = clearScreen + heading + text
		default:
			text = heading + text + "\n"
		}
		_, err = io.WriteString(a.Out, text)
		return err
	}
}
