package simhost

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
)

const eraseMethod = "writing zeroes"

// clean is the run of wire.ModeErase and wire.ModeClean.
func (in *inspector) clean(ctx context.Context) error {
	switch err := in.eraseAsOrdered(ctx); {
	case err == nil:
		in.logf("telling the manager that the disks are erased")
		return in.manager.Cleaned(ctx)
	case errors.Is(err, callbackclient.StatusError(http.StatusUnauthorized)):
		return err
	case errors.Is(err, callbackclient.StatusError(http.StatusConflict)):
		in.staysOn = true
		return err
	default:
		untold := in.manager.CleanFailed(ctx, wire.FailureOf(err))
		in.staysOn = untold == nil
		return errors.Join(err, untold)
	}
}

func (in *inspector) eraseAsOrdered(ctx context.Context) error {
	order, err := in.order(ctx)
	if err != nil {
		return err
	}
	outcome, err := in.carryOut(ctx, order, "")
	if err != nil || outcome.Warning == "" {
		return err
	}
	return in.manager.EraseProgress(ctx, outcome)
}

// eraseOwed is the part of a machine's run that comes before the OS is written to target.
func (in *inspector) eraseOwed(ctx context.Context, target string) error {
	order, err := in.order(ctx)
	if err != nil {
		return err
	}
	outcome, err := in.carryOut(ctx, order, target)
	if err != nil {
		return err
	}
	return in.manager.EraseProgress(ctx, outcome)
}

func (in *inspector) order(ctx context.Context) (wire.EraseOrder, error) {
	unasked := wire.EraseOrder{Scope: wire.ScopeMetadata}
	if !in.has(wire.FeatureErase) {
		return unasked, nil
	}
	order, err := in.manager.EraseOrder(ctx, in.report)
	switch {
	case in.params.Mode == wire.ModeClean && errors.Is(err, callbackclient.StatusError(http.StatusNotFound)):
		return unasked, nil
	case err != nil:
		return order, fmt.Errorf("no permission to erase: %w", err)
	}
	return order, nil
}

// carryOut returns the progress with which the order ends.
func (in *inspector) carryOut(ctx context.Context, order wire.EraseOrder, target string) (progress wire.EraseProgress, _ error) {
	p, err := in.plan(order, target)
	if err != nil {
		return progress, err
	}
	disks := slices.Concat(p.whole, p.metadata)
	for _, disk := range disks {
		progress.Total += int64(disk.SizeGB) * 1e9
	}
	for i, disk := range disks {
		if err := in.erase(ctx, disk.Name, i < len(p.whole), progress.Total); err != nil {
			return progress, fmt.Errorf("cannot erase %s: %w", disk.Name, err)
		}
	}
	for _, warning := range p.warnings {
		in.logf("warning: %s", warning)
	}
	progress.Done, progress.Finished, progress.Warning = progress.Total, true, strings.Join(p.warnings, "; ")
	return progress, nil
}

func (in *inspector) erase(ctx context.Context, disk string, whole bool, total int64) error {
	in.logf("erasing %s: %s", disk, eraseMethod)
	blank := in.host.Content(disk) == Content{}
	err := in.host.change(ctx, disk, func(content Content) Content {
		content.Erasing = !content.looksBlank()
		return content
	})
	if hook := in.host.config.Erase; err == nil && hook != nil {
		err = hook(ctx, disk, func(done int64) error {
			if !in.has(wire.FeatureErase) {
				return nil
			}
			return in.manager.EraseProgress(ctx, wire.EraseProgress{Disk: disk, Method: eraseMethod, Done: done, Total: total})
		})
	}
	if err != nil {
		return err
	}
	err = in.host.change(ctx, disk, func(Content) Content { return Content{Remains: !whole && !blank} })
	in.logf("%s is erased", disk)
	return err
}
