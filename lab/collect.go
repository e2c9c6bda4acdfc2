package lab

import (
	"context"
	"fmt"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/support"
)

// collectTimeout is how long Collect waits for one answer.
const collectTimeout = 15 * time.Second

// Collect writes a support archive, a .tar.gz, to a path that does not exist yet:
// the lab's logs, status, spec and objects and the doctor's findings, with secrets
// replaced. The lab may hang or have ended. missing has a line for each thing that
// could not be gathered, which is no error.
func (l *Lab) Collect(ctx context.Context, path string) (missing []string, err error) {
	return l.collect(ctx, path, collectTimeout)
}

func (l *Lab) collect(ctx context.Context, path string, timeout time.Duration) (missing []string, err error) {
	presence, err := l.paths.Presence()
	if err != nil {
		return nil, err
	}
	archive, err := support.Create(path, "b7lab-"+l.Name())
	if err != nil {
		return nil, err
	}
	defer archive.Discard()

	c := &collection{lab: l, timeout: timeout, documents: map[string]any{}}
	defer c.closeLogs()
	c.gather(ctx, presence)
	if err = c.write(ctx, archive); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return c.missing, archive.Finish()
}
