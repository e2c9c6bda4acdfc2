package tilt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/staging"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Inspector compiles the inspector and packs the ramdisk that hosts boot from now on.
func (l *Loop) Inspector(ctx context.Context) error {
	program := l.built(tools.Inspector)
	dir, err := os.MkdirTemp(l.paths.Dev(), "ramdisk-")
	if err != nil {
		return err
	}
	err = l.step(ctx, "Compiling the inspector", func() error {
		return l.runGo(ctx, "build", "-buildvcs=false", "-ldflags=-s -w", "-trimpath", "-o", program, "./inspector-image/cmd/inspector")
	})
	if err == nil {
		// The list of drivers is in the checkout's code too, so its own pack command is used.
		err = l.step(ctx, "Packing the ramdisk for the next boot", func() error {
			return l.runGo(ctx, "run", "./inspector-image/cmd/pack", fmt.Sprint("-full=", l.spec.FullInspector), program, dir)
		})
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%w; hosts still boot the old inspector", err), os.RemoveAll(dir))
	}
	return l.serveInspector(dir)
}

// serveInspector switches to a directory in one step, and removes those packed before.
// A download in progress is not affected, since it has its file open.
func (l *Loop) serveInspector(dir string) error {
	if err := staging.Link(dir, l.paths.Inspector()); err != nil {
		return err
	}
	packed, err := filepath.Glob(filepath.Join(l.paths.Dev(), "ramdisk-*"))
	for _, old := range packed {
		if old != dir {
			err = errors.Join(err, os.RemoveAll(old))
		}
	}
	return err
}
