package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskselect"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/erase"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/network"
)

// RunMode makes the run of a host that has no machine, and logs a failure itself. It
// reports whether to power off: a host stays on only for its console to be read, when the
// manager has been told of a failure or there is nothing that it could be told.
func (a Agent) RunMode(ctx context.Context, links network.Links) (powerOff bool, err error) {
	a.Logf("mode %s", a.Params.Mode)
	steps, known := map[wire.Mode]func(*run, context.Context) (bool, error){
		wire.ModeInspect: (*run).inspect, wire.ModeClean: (*run).clean, wire.ModeErase: (*run).clean,
	}[a.Params.Mode]
	if !known {
		return false, a.failed(fmt.Errorf("this inspector does not know beskar7.mode=%s; use the one of the manager's release", a.Params.Mode))
	}
	a.Params.ProviderID = wire.ProviderID(a.Params.Namespace, a.Params.Host)
	a.Params.Disk, a.Params.DiskHints, a.Params.LastDisk = "", nil, ""
	a.LoadUSBStorage = nil // Media are neither reported nor erased.
	r, err := a.newRun()
	if err != nil {
		return false, a.failed(err)
	}
	defer r.manager.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := catchPanic(func() error { return r.connect(ctx, links) }); err != nil {
		return false, a.failed(err)
	}
	return steps(r, ctx)
}

// inspect posts whatever could be probed, since this mode has no route for a failure.
func (r *run) inspect(ctx context.Context) (powerOff bool, err error) {
	if err := errors.Join(catchPanic(func() error { return r.survey(ctx) }), r.unsettled); err != nil {
		r.Logf("warning: %v", err)
	}
	if err := r.post(ctx); err != nil {
		return true, r.failed(err)
	}
	return true, nil
}

func (r *run) clean(ctx context.Context) (powerOff bool, err error) {
	if err = catchPanic(func() error { return r.eraseAsOrdered(ctx) }); err == nil {
		r.Logf("telling the manager that the disks are erased")
		if err := r.manager.Cleaned(ctx); err != nil {
			return true, r.failed(fmt.Errorf("the disks are erased, but the manager was not told: %w", err))
		}
		return true, nil
	}
	switch err = r.failed(err); {
	case isStatus(err, http.StatusConflict):
		r.Logf("the manager takes this for another server than %s/%s", r.Params.Namespace, r.Params.Host)
		return false, err
	case isStatus(err, http.StatusUnauthorized):
		return true, err
	}
	if untold := r.manager.CleanFailed(ctx, wire.FailureOf(err)); untold != nil {
		r.Logf("the manager was not told of the failure: %v", untold)
		return true, err
	}
	r.Logf("the manager was told of the failure")
	return false, err
}

func (r *run) eraseAsOrdered(ctx context.Context) error {
	if err := cmp.Or(wire.CauseConfiguration.Wrap(r.paramsErr), r.survey(ctx)); err != nil {
		return err
	}
	order, err := r.askForOrder(ctx)
	// The original's manager has no orders: there, the mode is the order.
	byMode := r.Params.Mode == wire.ModeClean && isStatus(err, http.StatusNotFound)
	if byMode {
		order = wire.EraseOrder{Scope: wire.ScopeMetadata}
	} else if err != nil {
		return err
	}
	outcome, err := r.carryOut(ctx, erase.Order{EraseOrder: order, Owner: r.Params.ProviderID})
	if err != nil || outcome.Warning == "" || byMode {
		return err
	}
	if err := r.manager.EraseProgress(ctx, outcome); err != nil {
		return fmt.Errorf("cannot tell the manager that %s: %w", outcome.Warning, err)
	}
	return nil
}

// survey probes the hardware, and chooses no disk.
func (r *run) survey(ctx context.Context) error {
	disks, diskErr, otherErr := r.probeHardware(ctx)
	if errors.As(diskErr, new(unsettledError)) {
		r.unsettled, diskErr = diskErr, nil
	}
	r.server = diskselect.Server{Params: r.Params, Disks: disks}
	for _, line := range r.server.List() {
		r.Logf("found %s", line)
	}
	return errors.Join(diskErr, otherErr)
}
