package machine

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

// finish ends a run. The duty to clear the boot override is written together
// with the provider ID, so it arises exactly once: not again after a restart or
// a move, both of which keep the ID.
func (p *pass) finish(ctx context.Context) error {
	if err := p.edit(ctx, func() {
		p.machine.Spec.ProviderID = wire.ProviderID(p.host.Namespace, p.host.Name)
		p.annotate(infrav1.BootOverridePendingAnnotation, yes)
	}); err != nil {
		return err
	}
	return p.stopIfProvisioned(ctx)
}

// restoreProviderID deals with a provisioned machine whose spec was overwritten,
// as by kubectl replace. It would otherwise claim a host, likely its own, and wipe it.
func (p *pass) restoreProviderID(ctx context.Context) error {
	if provisioned := p.status.Initialization.Provisioned; p.machine.Spec.ProviderID != "" || provisioned == nil || !*provisioned {
		return nil
	}
	if p.host == nil {
		p.notAssociated(infrav1.PhysicalHostNotFoundReason,
			"The machine was provisioned, but its spec.providerID is gone and no PhysicalHost names it. "+
				"Restore its host's spec.consumerRef, or delete the Machine")
		return untilChanged
	}
	return p.edit(ctx, func() { p.machine.Spec.ProviderID = wire.ProviderID(p.host.Namespace, p.host.Name) })
}

// stopIfProvisioned keeps the status of a machine that has a provider ID. Such
// a machine may be a live node: it never fails, boots or claims again.
func (p *pass) stopIfProvisioned(ctx context.Context) error {
	id, host := p.machine.Spec.ProviderID, p.host
	if id == "" {
		return nil
	}
	if host == nil || id != wire.ProviderID(host.Namespace, host.Name) {
		p.notAssociated(infrav1.PhysicalHostNotFoundReason, fmt.Sprintf(
			"The PhysicalHost of %s is gone, or its spec.consumerRef no longer names this machine. "+
				"Restore it with that reference, or delete the Machine", id))
		return untilChanged
	}
	p.markAssociated()
	p.markBootstrapReady()

	// After a move the host controller has to adopt the claim first.
	if !lifecycle.Provisioned(&host.Status) && p.status.Phase != infrav1.PhaseProvisioned {
		p.status.Phase = infrav1.PhasePending
		p.notReady(infrav1.WaitingForHostAdoptionReason, "Waiting for host %s to be adopted as Ready. Check that it is not paused", host.Name)
		return requeue(poll)
	}
	p.status.Phase, p.status.Ready, p.status.Initialization.Provisioned = infrav1.PhaseProvisioned, true, new(true)
	p.status.Addresses, p.status.FailureDomain = network.MachineAddresses(host), host.Labels[infrav1.ZoneLabel]
	p.set(infrav1.InfrastructureReadyCondition, metav1.ConditionTrue, infrav1.ProvisionedReason, "")

	if !owesOverride(p.run()) {
		return untilChanged
	}
	// The command edits the machine too, so the status goes first.
	if err := p.save(ctx); err != nil {
		return err
	}
	if p.whyUnmanaged(host) == "" {
		_, err := p.do(ctx, "clear-override", owesOverride, command.clearOverride)
		if err != nil && !isServerError(err) {
			return err
		}
	}
	return requeue(poll)
}

func owesOverride(current *run.Run) bool {
	return metav1.HasAnnotation(current.Machine.ObjectMeta, infrav1.BootOverridePendingAnnotation)
}

func (c command) clearOverride(ctx context.Context, server *redfish.Client) error {
	current, err := c.confirmCached(ctx)
	if err != nil {
		return err
	}
	end := server.ClearBootOverride
	if current.Host.Spec.BootMode != "" {
		end = server.ClearInspectorOverride
	}
	if err := end(ctx); err != nil {
		return err
	}
	// The machine that was confirmed has the annotation, so the first try writes, under its lock.
	machine := current.Machine
	return patcher.Retry(func() error {
		if machine == nil {
			machine = &infrav1.Beskar7Machine{}
			if err := c.live.Get(ctx, c.machineKey, machine); err != nil {
				return err
			}
		}
		defer func() { machine = nil }()
		return c.machines.Edit(ctx, machine, func() { delete(machine.Annotations, infrav1.BootOverridePendingAnnotation) })
	})
}
