package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/erase"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
)

// How often an erase's progress is shown on the console, and posted to the manager.
const consoleInterval, defaultPostInterval = 5 * time.Second, 15 * time.Second

// eraseOwed erases what earlier machines have left. The target is already chosen, and stays so.
func (r *run) eraseOwed(ctx context.Context) error {
	order, err := r.askForOrder(ctx)
	if err != nil {
		return err
	}
	// This run has written nothing yet.
	order.Installs = slices.DeleteFunc(order.Installs, func(i wire.Install) bool { return i.ID == r.sent.InstallID })
	outcome, err := r.carryOut(ctx, erase.Order{EraseOrder: order, Owner: r.Params.ProviderID, Target: &r.target})
	if err != nil {
		return err
	}
	if err := r.manager.EraseProgress(ctx, outcome); err != nil {
		return fmt.Errorf("the disks are erased, but the manager was not told: %w", err)
	}
	return nil
}

func (r *run) askForOrder(ctx context.Context) (wire.EraseOrder, error) {
	r.Logf("asking the manager what to erase")
	order, err := r.manager.EraseOrder(ctx, r.sent)
	if err != nil {
		err = fmt.Errorf("no order to erase: %w", err)
	}
	return order, err
}

// carryOut erases, and returns the progress to finish with.
func (r *run) carryOut(ctx context.Context, order erase.Order) (outcome wire.EraseProgress, err error) {
	if err := r.awaitOrderedDisks(ctx, order); err != nil {
		return outcome, err
	}
	plan, err := order.Plan(r.server.Disks)
	if err != nil {
		return outcome, err
	}
	if r.unsettled != nil && (plan.Wide || len(plan.Warnings) > 0) {
		return outcome, fmt.Errorf("nothing was erased, since a disk may be missing: %w", r.unsettled)
	}
	for _, warning := range plan.Warnings {
		r.Logf("warning: %s", warning)
	}
	if outcome, err = r.eraseDisks(ctx, plan); err != nil {
		return outcome, err
	}
	for i, disk := range r.server.Disks {
		if slices.ContainsFunc(plan.Disks, disk.Is) {
			r.server.Disks[i].Content = diskscan.Contents{Readable: true, Blank: true}
		}
	}
	r.removeBootEntry()
	outcome.Finished, outcome.Warning = true, strings.Join(plan.Warnings, "; ")
	if plan.Wide {
		err = r.checkNoNewDisk()
	}
	return outcome, err
}

// awaitOrderedDisks gives the order's disks time to appear, and adds any new ones to the server's.
func (r *run) awaitOrderedDisks(ctx context.Context, order erase.Order) error {
	if order.Awaited(r.server.Disks) == "" {
		return nil
	}
	var late []hardware.Disk
	err := r.await(ctx, func(waited time.Duration) (awaited string, err error) {
		if late, err = r.newDisks(); err != nil || waited >= deviceTimeout {
			return "", err
		}
		return order.Awaited(slices.Concat(r.server.Disks, late)), nil
	})
	r.readContents(late)
	r.server.Disks = append(r.server.Disks, late...)
	return err
}

func (r *run) newDisks() ([]hardware.Disk, error) {
	disks, err := probe("disks", r.Host.Disks)
	return slices.DeleteFunc(disks, func(d hardware.Disk) bool {
		return !d.HasMedium() || slices.ContainsFunc(r.server.Disks, func(known hardware.Disk) bool {
			return known.HasMedium() && known.Name == d.Name && known.Sequence == d.Sequence
		})
	}), err
}

func (r *run) checkNoNewDisk() error {
	disks, err := r.newDisks()
	if i := slices.IndexFunc(disks, hardware.Disk.IsLocal); i >= 0 {
		return fmt.Errorf("%s appeared during the erase, and was not erased; set a new spec.cleaning.request", disks[i])
	}
	return err
}

// eraseDisks reports beside the erase, so that a slow manager does not slow it.
func (r *run) eraseDisks(ctx context.Context, plan erase.Plan) (wire.EraseProgress, error) {
	var progress erase.Progress
	var reporters sync.WaitGroup
	defer reporters.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	reporters.Go(func() {
		every(ctx, consoleInterval, func() {
			if now := progress.Now(); now.Disk != "" {
				r.Logf("erasing %s: %d of %d MiB (%d%%)", now.Disk, now.Done>>20, now.Total>>20, 100*now.Done/now.Total)
			}
		})
	})
	reporters.Go(func() {
		every(ctx, cmp.Or(r.postInterval, defaultPostInterval), func() {
			// A report that is retried for long would be stale when it arrives.
			ctx, cancel := context.WithTimeout(ctx, defaultPostInterval)
			defer cancel()
			if err := r.manager.EraseProgress(ctx, progress.Now()); isStatus(err, http.StatusUnauthorized) {
				stop(err)
			}
		})
	})
	err := erase.Runner{Progress: &progress, Logf: r.Logf, Guard: catchPanic}.Run(ctx, plan)
	return progress.Now(), err
}

// every calls do after each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			do()
		}
	}
}

func isStatus(err error, status int) bool { return errors.Is(err, callbackclient.StatusError(status)) }
