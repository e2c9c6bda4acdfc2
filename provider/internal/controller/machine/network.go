package machine

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

// awaitNetwork holds the boot back until the host has its network data and its addresses.
func (p *pass) awaitNetwork(ctx context.Context) error {
	if condition := network.Unready(p.host); condition != nil {
		p.notReady(infrav1.WaitingForNetworkDataReason, "Host %s is booted once it has its network data. %s", p.host.Name, condition.Message)
		return requeue(poll)
	}
	record, err := p.awaitAddresses(ctx)
	if err != nil || record.Network == nil {
		return err
	}
	_, err = record.Config(p.host.Name)
	return p.failIfMisfit(err)
}

// checkNetwork fails the machine unless the NICs in the run's report fit its network.
func (p *pass) checkNetwork(ctx context.Context) error {
	record, err := p.awaitAddresses(ctx)
	if err != nil || record.Network == nil {
		return err
	}
	_, err = record.Render(p.host)
	return p.failIfMisfit(err)
}

func (p *pass) failIfMisfit(misfit error) error {
	if misfit == nil {
		return nil
	}
	p.status.FailureCause = infrav1.CauseConfiguration
	return p.fail(infrav1.NetworkNotMatchedReason, "Nothing was written on host %s: %v. Correct spec.network, or select other hosts", p.host.Name, misfit)
}

// awaitAddresses puts the machine's settings on its host, and requeues until the address
// controller has bound what they want.
func (p *pass) awaitAddresses(ctx context.Context) (network.Record, error) {
	record, settings := network.Of(p.host), network.SettingsOf(p.machine, p.clusterName(), p.host)
	if !equality.Semantic.DeepEqual(record.Settings, settings) {
		record.Settings, record.Bound, record.Wait = settings, len(settings.Wants(p.host.Name)) == 0, nil
		if err := p.Hosts.Edit(ctx, p.host, func() { record.Store(p.host) }); err != nil {
			return record, err
		}
	}
	if !record.Bound {
		wait := cmp.Or(record.Wait, &lifecycle.Condition{Reason: infrav1.WaitingForIPAddressReason, Message: "They are being claimed"})
		p.notReady(wait.Reason, "Host %s is waiting for its addresses. %s", p.host.Name, wait.Message)
		return record, requeue(poll)
	}
	if len(record.Used(p.host.Name)) > 0 {
		p.status.Addresses = network.MachineAddresses(p.host)
	}
	return record, nil
}

// rankByNetwork puts first the sound hosts that still hold an address for the machine, which
// another host might wait for in vain. It puts last those known to lack the NICs.
func (p *pass) rankByNetwork(hosts []*infrav1.PhysicalHost) []*infrav1.PhysicalHost {
	if p.machine.Spec.Network == nil && p.machine.Spec.StaticIP == "" {
		return hosts
	}
	var holding, others, misfits []*infrav1.PhysicalHost
	for _, host := range hosts {
		record, report := network.Of(host), host.Status.InspectionReport
		record.Settings = network.SettingsOf(p.machine, "", host)
		doubtful := metav1.HasAnnotation(host.ObjectMeta, infrav1.LastRunFailedAnnotation) ||
			report != nil && len(placement.Shortfalls(report.Report, p.machine.Spec.HardwareRequirements)) > 0
		switch {
		case record.Misfits(host):
			misfits = append(misfits, host)
		case !doubtful && len(record.Addresses) > 0 && len(record.Used(host.Name)) > 0:
			holding = append(holding, host)
		default:
			others = append(others, host)
		}
	}
	return slices.Concat(holding, others, misfits)
}
