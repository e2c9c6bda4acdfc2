package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

// stallTimeout is how long a disk may make no progress. It is longer than formatTimeout,
// and shorter than the manager's default, so that the failure names the disk.
const stallTimeout = 15 * time.Minute

// Runner erases the disks of a plan.
type Runner struct {
	Progress *Progress
	// Logf is called from several goroutines.
	Logf func(format string, args ...any)
	// Guard runs the erase of one disk, and turns a panic into an error.
	Guard func(func() error) error
}

// Run erases all disks at once. One that fails does not stop the others, and is named in the error.
func (r Runner) Run(ctx context.Context, plan Plan) error {
	failures := make([]error, len(plan.Disks))
	var group sync.WaitGroup
	for i, disk := range plan.Disks {
		meter := r.Progress.add(disk.Name)
		group.Go(func() {
			defer meter.finish()
			err := watch(ctx, meter, func(ctx context.Context) error {
				return r.Guard(func() error { return r.erase(ctx, plan, disk, meter) })
			})
			switch {
			case err == nil:
				r.Logf("%s is erased", disk.Name)
			case ctx.Err() == nil:
				failures[i] = fmt.Errorf("cannot erase %s: %w; check or replace that disk", disk, err)
			default:
				failures[i] = fmt.Errorf("stopped erasing %s: %w", disk.Name, context.Cause(ctx))
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

func (r Runner) erase(ctx context.Context, plan Plan, disk hardware.Disk, meter *meter) error {
	device, err := open(disk)
	if err != nil {
		return err
	}
	defer device.Close()
	e := eraser{device: device, disk: disk, meter: meter, logf: r.Logf}
	if slices.Contains(plan.listed, disk.Content.Install) {
		e.install = disk.Content.Install
	}
	if plan.MetadataOnly {
		return e.eraseMetadata(ctx)
	}
	return e.eraseAll(ctx, device.methods(disk))
}

// watch gives up on work that stalls. A hung write cannot be stopped, so its goroutine is
// abandoned, and writes no more if it ever returns.
func watch(ctx context.Context, meter *meter, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	for {
		select {
		case err := <-done:
			return err
		case <-meter.moved:
		case <-time.After(stallTimeout):
			return fmt.Errorf("it made no progress for %s", stallTimeout)
		}
	}
}
