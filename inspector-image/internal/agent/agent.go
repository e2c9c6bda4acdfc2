// Package agent takes a host through the inspector's steps.
package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/deploy"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskselect"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/network"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
)

// dryRunTimeout is short, since a person is waiting.
const dryRunTimeout = 10 * time.Second

// Hardware is the part of hardware.Host that the agent uses.
type Hardware interface {
	Disks() []hardware.Disk
	Content(hardware.Disk) (diskscan.Contents, error)
	Controllers() hardware.Controllers
	NICs() []hardware.NIC
	Report() wire.Report
}

// Agent works on one host.
type Agent struct {
	Params wire.Params
	Host   Hardware
	// LoadDrivers loads the drivers of newly found devices. It is nil on a system that is
	// already running, where the agent waits for no device.
	LoadDrivers func() error
	// LoadUSBStorage loads the drivers of USB disks, which LoadDrivers leaves out.
	LoadUSBStorage func() error
	// Firmware opens the UEFI variables. It is nil after a BIOS boot.
	Firmware func() (uefi.Variables, error)
	// Logf logs each step. It never receives a secret.
	Logf func(format string, args ...any)

	// onMedium is set after a boot from virtual media, which may bring a networkConfig.
	onMedium      bool
	networkConfig []byte
	// paramsErr is an error in the kernel command line. It prevents a deploy.
	paramsErr error
	// Only tests set postInterval, to replace its default.
	postInterval time.Duration
}

// run is one pass through the steps.
type run struct {
	Agent
	manager  *callbackclient.Client
	config   network.Config
	bootMode string
	server   diskselect.Server
	// ownMACs has the address that each NIC had when it was first seen.
	ownMACs map[string]net.HardwareAddr
	// target is the disk that the report names. noDisk says why it names none.
	target hardware.Disk
	noDisk error
	// unsettled says why a run with a mode may not have seen all disks.
	unsettled error
	// sent is the report, as it is sent to the manager.
	sent wire.Report
	// awaitLinks returns once the NICs have had time to learn their speeds. It is nil in a dry run.
	awaitLinks func()
	// reported is set once the manager has a report.
	reported bool
}

// placeholders override the parameters that a host does not need in order to report a
// failure. If a parameter appears twice, the later value wins.
const placeholders = " beskar7.target=- beskar7.target-digest=- beskar7.provider-id=- beskar7.timeout= beskar7.disk-hints= beskar7.last-disk="

// ReadKernelLine sets Params. It fails only if the line does not say how to reach the
// manager. Any other error is kept, to be reported to the manager.
func (a *Agent) ReadKernelLine(line string) (err error) {
	if a.Params, a.paramsErr = wire.ParseKernelLine(line); a.paramsErr == nil {
		return nil
	}
	if a.Params, err = wire.ParseKernelLine(line + placeholders); err != nil {
		return a.paramsErr
	}
	return nil
}

// Inspect posts the report over the network as it is, and changes nothing.
func (a Agent) Inspect(ctx context.Context) error {
	a.Params.Timeout = min(cmp.Or(a.Params.Timeout, dryRunTimeout), dryRunTimeout)
	r, err := a.newRun()
	if err != nil {
		return err
	}
	defer r.manager.Close()
	return catchPanic(func() error { return r.report(ctx) })
}

// Provision connects, reports and deploys. If it returns nil, the manager knows
// that the disk is ready, and the host may reboot. It logs a failure itself,
// because telling the manager of it may take long.
func (a Agent) Provision(ctx context.Context, links network.Links) error {
	r, err := a.newRun()
	if err != nil {
		return a.failed(err)
	}
	defer r.manager.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := catchPanic(func() error { return r.connect(ctx, links) }); err != nil {
		return a.failed(err)
	}
	for _, step := range []func(context.Context) error{r.report, r.deploy, r.addBootEntry} {
		if err := catchPanic(func() error { return step(ctx) }); err != nil {
			r.reportFailure(ctx, a.failed(err))
			return err
		}
	}
	// The disk is good, so a failure from here on is not reported as a bad deploy.
	a.Logf("telling the manager that the disk is ready")
	if err := r.manager.Provisioned(ctx); err != nil {
		return a.failed(fmt.Errorf("the disk is written, but the manager was not told: %w", err))
	}
	return nil
}

func (a Agent) failed(err error) error {
	a.Logf("failed: %v", err)
	return err
}

func (a Agent) newRun() (*run, error) {
	manager, err := callbackclient.New(a.Params, callbackclient.Options{Logf: a.Logf})
	return &run{Agent: a, manager: manager, ownMACs: map[string]net.HardwareAddr{}}, err
}

// connect keeps the address until ctx ends.
func (r *run) connect(ctx context.Context, links network.Links) error {
	if r.onMedium {
		r.Logf("booted from virtual media")
	}
	r.Logf("getting an address")
	nics, err := r.awaitNICs(ctx)
	if err != nil {
		return err
	}
	r.keepOwnMACs(nics)
	if r.awaitLinks = raiseLinks(ctx, links, nics); r.networkConfig != nil {
		// A bond takes only NICs that are down, so none may be brought up while it is made.
		r.awaitLinks()
	}
	connector := network.Connector{Links: links, Params: r.Params, Logf: r.Logf, Rescan: func() []hardware.NIC {
		r.loadDrivers()
		nics, _ := probe("network interfaces", r.Host.NICs) // A failure comes up again when the report is made.
		r.keepOwnMACs(nics)
		return nics
	}}
	connector.NetworkConfig, connector.ManagerAnswers = r.networkConfig, r.manager.Answers
	if r.config, err = connector.Connect(ctx, nics); err != nil {
		return err
	}
	r.Logf("using %s", r.config)
	go connector.KeepLease(ctx, r.config)
	return nil
}

// report posts whatever could be probed, even after an error.
func (r *run) report(ctx context.Context) error {
	disks, diskErr, otherErr := r.probeHardware(ctx)
	r.chooseDisk(ctx, &r.sent, disks, cmp.Or(r.paramsErr, diskErr, otherErr))
	return errors.Join(wire.CauseConfiguration.Wrap(r.paramsErr), diskErr, otherErr, r.post(ctx))
}

// probeHardware makes the report of whatever can be probed.
func (r *run) probeHardware(ctx context.Context) (disks []hardware.Disk, diskErr, otherErr error) {
	r.Logf("probing the hardware")
	disks, diskErr = r.awaitDisks(ctx)
	r.readContents(disks)
	if r.awaitLinks != nil {
		r.awaitLinks()
	}
	nics, nicErr := probe("network interfaces", r.Host.NICs)
	r.keepOwnMACs(nics)
	for i, nic := range nics {
		if r.config.IsOn(nic.Name) {
			nics[i].Addresses = []string{r.config.Address.Addr().String()}
		}
	}
	report, systemErr := probe("system", r.Host.Report)
	r.sent = hardware.WithDevices(report, disks, nics)
	r.sent.SecureBoot = r.secureBoot(report.BootModeDetected)
	r.sent.BootMACAddress, r.sent.ContractVersion = r.bootMAC(nics).String(), wire.ContractVersion
	r.sent.Features = []string{wire.FeatureDiskChoice, wire.FeatureErase, wire.FeatureOSData}
	return disks, diskErr, errors.Join(nicErr, systemErr)
}

func (r *run) post(ctx context.Context) error {
	if r.Params.Debug {
		text, _ := json.Marshal(r.sent) // It holds only texts, numbers and booleans.
		r.Logf("report: %s", text)
	}
	r.Logf("reporting the hardware of %s/%s", r.Params.Namespace, r.Params.Host)
	if err := r.manager.Report(ctx, r.sent); err != nil {
		return fmt.Errorf("cannot post the report: %w", err)
	}
	r.reported = true
	return nil
}

func (r *run) deploy(ctx context.Context) error {
	if r.noDisk != nil {
		return r.noDisk
	}
	r.Logf("waiting for bootstrap data")
	userData, err := r.manager.Bootstrap(ctx)
	if err != nil {
		return wire.CauseBootstrapData.Wrap(fmt.Errorf("no bootstrap data: %w", err))
	}
	defer clear(userData)
	r.Logf("got the bootstrap data")
	if len(bytes.TrimSpace(userData)) == 0 {
		return wire.CauseBootstrapData.Wrap(errors.New("the bootstrap data are empty; check the Machine's bootstrap Secret"))
	}
	networkConfig, err := r.osNetwork(ctx)
	if err != nil {
		return err
	}
	if r.Params.EraseOwed {
		if err := r.eraseOwed(ctx); err != nil {
			return err
		}
	}
	job := deploy.Job{Params: r.Params, Disk: r.target, InstallID: r.sent.InstallID, BootMode: r.bootMode, UserData: userData, NetworkConfig: networkConfig, Logf: r.Logf}
	job.SecureBoot = r.sent.SecureBoot != nil && *r.sent.SecureBoot
	job.Old, job.Foreign = r.server.Others(r.target)
	return job.Run(ctx)
}

// reportFailure posts a failure. The manager ignores one that does not follow a report, so
// an empty report is sent first if it has none.
func (r *run) reportFailure(ctx context.Context, failure error) {
	if !r.reported {
		if err := r.manager.Report(ctx, wire.Report{}); err != nil {
			r.Logf("cannot post an empty report either: %v", err)
		}
	}
	if err := r.manager.Failed(ctx, wire.FailureOf(failure)); err != nil {
		r.Logf("the manager was not told of the failure: %v", err)
		return
	}
	r.Logf("the manager was told of the failure")
}
