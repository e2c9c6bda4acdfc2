package simhost

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
	"github.com/beskar7-lab/beskar7/internal/diskhints"
)

// InspectorStart ends the first line that the simulated inspector prints.
const InspectorStart = "simulated, with no drivers to load"

// inspector is one boot of the inspector.
type inspector struct {
	host    *Host
	params  wire.Params
	manager *callbackclient.Client
	report  wire.Report
	logf    func(format string, args ...any)
	// staysOn keeps a run with a mode from switching the server off.
	staysOn bool
}

// runInspector takes the inspector's steps. Like it, it restarts the server after a good
// deploy, and after a bad one leaves it running. A run with a mode ends with the server off,
// unless the manager has been told of a failure, or there is nothing that it could be told.
func (h *Host) runInspector(ctx context.Context, params wire.Params) {
	in := &inspector{host: h, params: params, logf: func(format string, args ...any) { h.printf(ctx, "inspector: "+format, args...) }}
	in.logf(InspectorStart)
	err := in.run(ctx)
	if err != nil {
		in.logf("failed: %v", err)
	}
	current := func() bool { return ctx.Err() == nil }
	switch {
	case params.Mode == "" && err == nil:
		in.logf("rebooting")
		h.BMC.Restart(current)
	case params.Mode != "" && !in.staysOn:
		in.logf("powering off")
		h.BMC.PowerOff(current)
	}
}

func (in *inspector) run(ctx context.Context) (err error) {
	if in.manager, err = callbackclient.New(in.params, callbackclient.Options{Dial: in.host.config.Dial, Logf: in.logf}); err != nil {
		return err
	}
	defer in.manager.Close()
	if in.params.Mode != "" {
		in.logf("mode %s", in.params.Mode)
	}
	in.probe()
	switch mode := in.params.Mode; {
	case mode == "":
		return in.provision(ctx)
	case mode == wire.ModeClean, mode == wire.ModeErase && in.has(wire.FeatureErase):
		return in.clean(ctx)
	case mode == wire.ModeInspect:
		return in.postReport(ctx)
	}
	in.staysOn = true
	return fmt.Errorf("this inspector does not know the mode %q; use one of the manager's release", in.params.Mode)
}

func (in *inspector) probe() {
	h := in.host
	in.report = h.config.Report
	in.report.BootModeDetected = h.BMC.StartedIn()
	in.report.ContractVersion = wire.ContractVersion
	if nics := h.config.BMC.NICs; len(nics) > 0 {
		in.report.BootMACAddress = nics[0].MAC
	}
	if h.config.Amend != nil {
		h.config.Amend(&in.report, in.params)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	in.report.Features = h.features
	if in.params.Mode != "" {
		in.report.TargetDisk, in.report.TargetDiskError = "", ""
	}
}

func (in *inspector) has(feature string) bool { return slices.Contains(in.report.Features, feature) }

func (in *inspector) postReport(ctx context.Context) error {
	in.logf("reporting the hardware of %s/%s", in.params.Namespace, in.params.Host)
	if err := in.manager.Report(ctx, in.report); err != nil {
		return fmt.Errorf("cannot post the report: %w", err)
	}
	return nil
}

func (in *inspector) provision(ctx context.Context) error {
	chooseDisk(&in.report, in.params.DiskHints)
	target, refusal := in.report.TargetDisk, in.report.TargetDiskError
	if !in.has(wire.FeatureDiskChoice) {
		in.report.TargetDisk, in.report.TargetDiskError = "", ""
	}
	if in.has(wire.FeatureErase) {
		in.report.InstallID = rand.Text()
	}
	if err := in.postReport(ctx); err != nil {
		return err
	}
	err := errors.New(refusal)
	if refusal == "" {
		err = in.deploy(ctx, target)
	}
	if err != nil {
		return errors.Join(err, in.manager.Failed(ctx, wire.FailureOf(err)))
	}
	in.logf("the image is written, and the digest matches")
	in.logf("telling the manager that the disk is ready")
	return in.manager.Provisioned(ctx)
}

func (in *inspector) deploy(ctx context.Context, target string) error {
	in.logf("waiting for bootstrap data")
	userData, err := in.manager.Bootstrap(ctx)
	if err != nil {
		return wire.CauseBootstrapData.Wrap(fmt.Errorf("no bootstrap data: %w", err))
	}
	in.logf("got the bootstrap data")
	networkData, err := in.manager.NetworkData(ctx)
	if err != nil {
		return wire.CauseConfiguration.Wrap(fmt.Errorf("no network data: %w", err))
	}
	if in.params.EraseOwed && in.has(wire.FeatureErase) {
		if err := in.eraseOwed(ctx, target); err != nil {
			return err
		}
	}
	err = in.host.change(ctx, target, func(was Content) Content {
		return Content{ProviderID: in.params.ProviderID, InstallID: in.report.InstallID, Remains: was != Content{}}
	})
	if err != nil {
		return err
	}
	in.host.setNetworkData(networkData)
	return wire.CauseImage.Wrap(in.host.config.Write(ctx, in.params, userData))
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
