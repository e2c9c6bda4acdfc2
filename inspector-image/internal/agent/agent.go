// Package agent takes a host through the inspector's steps.
package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/deploy"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/network"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
)

// Agent works on one host.
type Agent struct {
	Params wire.Params
	Host   hardware.Host
	// Logf is told each step. It never gets a secret.
	Logf func(format string, args ...any)
}

// Inspect posts the report over the network as it is, and changes nothing.
func (a Agent) Inspect(ctx context.Context) error {
	manager, err := a.client()
	if err != nil {
		return err
	}
	defer manager.Close()
	return a.report(ctx, manager, a.Host.Disks(), network.Config{})
}

// Provision connects, reports and deploys. If it returns nil, the manager knows
// that the disk is ready, and the host may reboot.
func (a Agent) Provision(ctx context.Context, links network.Links) error {
	manager, err := a.client()
	if err != nil {
		return err
	}
	defer manager.Close()

	a.Logf("getting an address")
	config, err := network.Connect(ctx, links, a.Host.NICs(), a.Params)
	if err != nil {
		return err
	}
	a.Logf("using %s", config)

	disks := a.Host.Disks()
	if err := a.report(ctx, manager, disks, config); err != nil {
		return err
	}
	if err := a.deploy(ctx, manager, disks); err != nil {
		if untold := manager.Failed(ctx, err.Error()); untold != nil {
			return errors.Join(err, fmt.Errorf("(the manager was not told: %w)", untold))
		}
		return err
	}
	// The disk is good, so a failure from here on is not reported as a bad deploy.
	if err := manager.Provisioned(ctx); err != nil {
		return fmt.Errorf("the disk is written, but the manager was not told: %w", err)
	}
	return nil
}

func (a Agent) client() (*callbackclient.Client, error) {
	return callbackclient.New(a.Params, callbackclient.Options{Logf: a.Logf})
}

func (a Agent) report(ctx context.Context, manager *callbackclient.Client, disks []hardware.Disk, config network.Config) error {
	nics := a.Host.NICs()
	for i, nic := range nics {
		if nic.Name == config.Interface {
			nics[i].Addresses = []string{config.Address.Addr().String()}
		}
	}
	report := a.Host.Report(disks, nics)
	if a.Params.Debug {
		a.Logf("report: %+v", report)
	}
	a.Logf("reporting the hardware of %s/%s", a.Params.Namespace, a.Params.Host)
	if err := manager.Report(ctx, report); err != nil {
		return fmt.Errorf("cannot post the report: %w", err)
	}
	return nil
}

func (a Agent) deploy(ctx context.Context, manager *callbackclient.Client, disks []hardware.Disk) error {
	disk, err := hardware.ChooseDisk(disks, a.Params.Disk)
	if err != nil {
		return err
	}
	a.Logf("waiting for bootstrap data")
	userData, err := manager.Bootstrap(ctx)
	if err != nil {
		return fmt.Errorf("no bootstrap data: %w", err)
	}
	defer clear(userData)
	a.Logf("got the bootstrap data")
	a.Logf("writing the image to %s", disk)
	return deploy.Job{Params: a.Params, Disk: disk, UserData: userData, Logf: a.Logf}.Run(ctx)
}
