package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab/internal/output/terminal"
)

const watchInterval = time.Second

// watchChanges shows what get returns whenever it changes, until ctx ends or either fails.
func watchChanges(ctx context.Context, get func(context.Context) (string, error), show func(string) error) error {
	shown := ""
	err := wait.PollUntilContextCancel(ctx, watchInterval, true, func(ctx context.Context) (bool, error) {
		text, err := get(ctx)
		if err == nil && text != shown {
			shown, err = text, show(text)
		}
		return false, err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// display returns the show function for watchChanges. A table gets a heading with
// the time, and on a terminal replaces the previous table.
func (a *app) display(isTable bool) func(string) error {
	const clearScreen = "\x1b[H\x1b[2J"
	return func(text string) (err error) {
		heading := fmt.Sprintf("The lab %q, since %s:\n", a.lab.Name(), time.Now().Format(time.TimeOnly))
		switch {
		case !isTable:
		case terminal.Is(a.Out) && os.Getenv("TERM") != "dumb":
			text = clearScreen + heading + text
		default:
			text = heading + text + "\n"
		}
		_, err = io.WriteString(a.Out, text)
		return err
	}
}
