package remediation

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinehealthchecks,verbs=list

// whyHeld says why the next step must wait, or is empty. That a remediation still exists shows an
// unhealthy Machine only while a MachineHealthCheck would delete it. A check leaves no trace of
// a look that finds the Machine unhealthy again, so this goes by whether one is able to look.
func (p *pass) whyHeld(ctx context.Context, r record, rebootIsNext bool) (string, error) {
	ready := ptr.Deref(meta.FindStatusCondition(p.owner.Status.Conditions, clusterv1.MachineNodeReadyCondition), metav1.Condition{})
	isReady := ready.Status == metav1.ConditionTrue
	down := meta.IsStatusConditionTrue(p.cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition) &&
		(meta.IsStatusConditionFalse(p.cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition) || ready.Reason == clusterv1.MachineNodeConnectionDownReason)
	switch age := time.Since(ready.LastTransitionTime.Time); {
	case meta.IsStatusConditionFalse(p.owner.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition):
		return "", nil
	case annotations.HasSkipRemediation(p.owner):
		return "The Machine has the annotation " + clusterv1.MachineSkipRemediationAnnotation + ". Remove it to go on", nil
	// Cluster API ends a NodeReady that it cannot confirm after some minutes.
	case down && (isReady || !rebootIsNext || !p.carriesTheAPI()):
		return "Cluster API cannot reach the workload cluster, so the Machine may have recovered. See the Cluster's condition " + clusterv1.ClusterRemoteConnectionProbeCondition, nil
	case !isReady, !r.open() && !ready.LastTransitionTime.After(p.remediation.CreationTimestamp.Time):
		return "", nil
	case age >= 0 && age < catchUp:
		return "The Node has just become Ready. Waiting for the MachineHealthCheck to look at it", nil
	}
	var checks clusterv1.MachineHealthCheckList
	if err := p.live.List(ctx, &checks, client.InNamespace(p.owner.Namespace)); err != nil {
		return "", err
	}
	if slices.ContainsFunc(checks.Items, func(check clusterv1.MachineHealthCheck) bool {
		return check.DeletionTimestamp.IsZero() && !annotations.HasPaused(&check) && slices.Contains(check.Status.Targets, p.owner.Name)
	}) {
		return "", nil
	}
	return "The Node is Ready, and no MachineHealthCheck is checking the Machine. Resume its check, or delete this remediation", nil
}

// carriesTheAPI reports whether the workload's API is down whenever this Machine is. With fewer
// than three members, etcd needs each.
func (p *pass) carriesTheAPI() bool {
	plane := p.cluster.Status.ControlPlane
	return util.IsControlPlaneMachine(p.owner) && (plane == nil || ptr.Deref(plane.Replicas, 0) < 3)
}
