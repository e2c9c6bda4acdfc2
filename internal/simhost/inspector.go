package simhost

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
	"github.com/beskar7-lab/beskar7/internal/diskhints"
)

// InspectorStart ends the first line that the simulated inspector prints.
const InspectorStart = "simulated, with no drivers to load"

// inspect takes the inspector's steps. Like it, it restarts the server after a
// good deploy, and after a bad one leaves it running.
func (h *Host) inspect(ctx context.Context, params wire.Params) {
	logf := func(format string, args ...any) { h.printf(ctx, "inspector: "+format, args...) }
	logf(InspectorStart)
	manager, err := callbackclient.New(params, callbackclient.Options{Dial: h.config.Dial, Logf: logf})
	if err == nil {
		defer manager.Close()
		err = h.provision(ctx, manager, params, logf)
	}
	if err != nil {
		logf("failed: %v", err)
		return
	}
	logf("rebooting")
	h.BMC.Restart(func() bool { return ctx.Err() == nil })
}

func (h *Host) provision(ctx context.Context, manager *callbackclient.Client, params wire.Params, logf func(string, ...any)) error {
	logf("reporting the hardware of %s/%s", params.Namespace, params.Host)
	report := h.config.Report
	if h.config.Amend != nil {
		h.config.Amend(&report, params)
	}
	report.Features = []string{wire.FeatureDiskChoice}
	chooseDisk(&report, params.DiskHints)
	if err := manager.Report(ctx, report); err != nil {
		return fmt.Errorf("cannot post the report: %w", err)
	}
	if cause := report.TargetDiskError; cause != "" {
		return errors.Join(errors.New(cause), manager.Failed(ctx, wire.Failure{Reason: cause, Cause: wire.CauseHost}))
	}
	logf("waiting for bootstrap data")
	userData, err := manager.Bootstrap(ctx)
	if err != nil {
		err = wire.CauseBootstrapData.Wrap(fmt.Errorf("no bootstrap data: %w", err))
	} else {
		logf("got the bootstrap data")
		err = wire.CauseImage.Wrap(h.config.Write(ctx, params, userData))
	}
	if err != nil {
		return errors.Join(err, manager.Failed(ctx, wire.FailureOf(err)))
	}
	logf("the image is written, and the digest matches")
	logf("telling the manager that the disk is ready")
	return manager.Provisioned(ctx)
}

// chooseDisk names the first disk that the hints match, unless the report has its answer already.
func chooseDisk(report *wire.Report, hints *wire.DiskHints) {
	if report.TargetDisk != "" || report.TargetDiskError != "" || len(report.Disks) == 0 {
		return
	}
	i := slices.IndexFunc(report.Disks, func(d wire.Disk) bool {
		return hints == nil || diskhints.Match(*hints, diskhints.Disk{
			Names: append([]string{"/dev/" + d.Name}, d.StableNames...), Model: d.Model, Serial: d.SerialNumber, WWN: d.WWN,
			Size: (int64(d.SizeGB)+1)*1e9 - 1, Rotational: d.Type == "HDD", // A report's size is rounded down.
		})
	})
	if i < 0 {
		report.TargetDiskError = "no disk matches the host's rootDeviceHints; correct them"
		return
	}
	report.TargetDisk = report.Disks[i].Name
}
