package remediation

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// replace hands the Machine to its owner, and says how far that has got. The owner knows whether it
// is safe to delete: a KubeadmControlPlane minds etcd's quorum, and a MachineDeployment its maxInFlight.
func (p *pass) replace(ctx context.Context, r record) (string, error) {
	if !r.GaveUp && p.machine != nil {
		if err := p.giveUp(ctx, r); err != nil {
			return "", err
		}
	}
	// An owner needs both conditions. A move drops the first, and a MachineHealthCheck does not
	// write it again while there is a remediation.
	before := p.owner.DeepCopy()
	changed := false
	for _, c := range []metav1.Condition{
		{Type: clusterv1.MachineHealthCheckSucceededCondition, Reason: clusterv1.MachineHealthCheckUnhealthyMachineReason, Message: "The machine has not recovered"},
		{Type: clusterv1.MachineOwnerRemediatedCondition, Reason: clusterv1.MachineOwnerRemediatedWaitingForRemediationReason, Message: "Waiting for remediation"},
	} {
		if !meta.IsStatusConditionFalse(p.owner.Status.Conditions, c.Type) {
			c.Status, c.ObservedGeneration, changed = metav1.ConditionFalse, p.owner.Generation, true
			meta.SetStatusCondition(&p.owner.Status.Conditions, c)
		}
	}
	if changed {
		if err := p.client.Status().Patch(ctx, p.owner, locked(before)); err != nil {
			return "", err
		}
	}
	controller := metav1.GetControllerOf(p.owner)
	if controller == nil {
		return "The Machine has no owner that could replace it. Delete it, and create another", nil
	}
	progress := meta.FindStatusCondition(p.owner.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
	return fmt.Sprintf("%s %s is to replace the Machine: %s", controller.Kind, controller.Name, progress.Message), nil
}

// giveUp comes before the owner is told, so that the replacement cannot claim the same host. It is
// done once, so an operator can end the maintenance while the owner holds back.
func (p *pass) giveUp(ctx context.Context, r record) error {
	note := fmt.Sprintf("Machine %s is unhealthy and has no provisioned host to reboot, so it is to be replaced", p.owner.Name)
	// An image that installs and never joins would otherwise put a whole rack into maintenance.
	if p.host != nil && !p.owner.Status.NodeRef.IsDefined() {
		note = fmt.Sprintf("Machine %s has never had a Node, so it is to be replaced, and host %s claimed last. Check its image and bootstrap data", p.owner.Name, p.host.Name)
		if err := p.withdrawReboot(ctx); err != nil {
			return err
		}
	} else if p.host != nil {
		why := fmt.Sprintf("Machine %s was unhealthy at %s, with its limit of reboots (%d) used up", p.owner.Name, now().Format(time.RFC3339), r.Reboots)
		if request := p.lastReboot().ObservedRequest; request != "" {
			if outcome := p.host.RebootOutcome(request); outcome != nil && outcome.Status == metav1.ConditionFalse {
				why += ". The last was not carried out: " + outcome.Reason
			}
		}
		if err := p.withdrawReboot(ctx); err != nil {
			return err
		}
		if err := p.Hosts.Edit(ctx, p.host, func() {
			p.host.Spec.Maintenance = true
			metav1.SetMetaDataAnnotation(&p.host.ObjectMeta, infrav1.MaintenanceReasonAnnotation, why)
		}); err != nil {
			return err
		}
		note = fmt.Sprintf("%s. It is to be replaced. Repair host %s, and then remove its spec.maintenance", why, p.host.Name)
	}
	r.GaveUp = true
	if err := p.store(ctx, r); err != nil {
		return err
	}
	p.warn(ctx, infrav1.RemediationFailedEvent, note)
	return nil
}
