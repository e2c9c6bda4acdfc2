package cluster

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

const (
	// zonePoll is for what is not watched: the control plane's object, and waits that run out.
	zonePoll = time.Minute
	// hostDelay gathers the changes of a busy fleet's hosts into one pass.
	hostDelay = 2 * time.Second
)

func (r *reconciler) failureDomains(ctx context.Context, owner *clusterv1.Cluster) ([]clusterv1.FailureDomain, error) {
	var hosts infrav1.PhysicalHostList
	cache := placement.Cache{Reader: r.client, Namespace: owner.Namespace}
	zoned, err := cache.HasZones(ctx, r.shard)
	if zoned {
		err = r.client.List(ctx, &hosts, client.InNamespace(owner.Namespace), r.shard, client.UnsafeDisableDeepCopy)
	}
	metrics.FailureDomainDiscovery(owner.Namespace, err)
	if err != nil {
		return nil, fmt.Errorf("listing hosts: %w", err)
	} else if !zoned {
		return nil, nil
	}
	var (
		ref      = owner.Spec.ControlPlaneRef
		group    = placement.Group{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
		desired  *placement.Desired
		template infrav1.Beskar7MachineTemplate
	)
	if group.IsControlPlane() {
		if desired, err = placement.ReadDesired(ctx, r.client, owner.Namespace, group); err != nil {
			// The cluster must become ready all the same, and a machine finds a host without these.
			ctrl.LoggerFrom(ctx).Error(err, "Offering the control plane each zone that has any free host, or one of its machines")
		}
	}
	if desired != nil {
		if err := r.client.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: desired.Template}, &template); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	survey, err := cache.Survey(ctx, owner, group, template.Name, &template.Spec.Template.Spec, hosts.Items)
	if err != nil {
		return nil, err
	}
	return survey.FailureDomains(desired), nil
}

// hostChanges wakes the clusters beside a host that has become, or ceased to be, one that a machine could get.
func (r *reconciler) hostChanges() handler.Funcs {
	return handler.Funcs{UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
		old, host := e.ObjectOld.(*infrav1.PhysicalHost), e.ObjectNew.(*infrav1.PhysicalHost)
		if old.Generation == host.Generation && placement.Sound(old) == placement.Sound(host) && reportTime(old).Equal(reportTime(host)) &&
			old.Annotations[infrav1.NodeReuseAnnotation] == host.Annotations[infrav1.NodeReuseAnnotation] {
			return
		}
		// A host that gets a zone wakes them by its label.
		if zoned, err := (placement.Cache{Reader: r.client, Namespace: host.Namespace}).HasZones(ctx, r.shard); err == nil && !zoned {
			return
		}
		for _, request := range r.clustersBeside(ctx, host) {
			queue.AddAfter(request, hostDelay)
		}
	}}
}

// reportTime is zero for a claimed host, whose report matters to nobody else.
func reportTime(host *infrav1.PhysicalHost) time.Time {
	if host.Spec.ConsumerRef != nil || host.Status.InspectionReport == nil {
		return time.Time{}
	}
	return host.Status.InspectionReport.Timestamp.Time
}

// clusterOfControlPlane wakes the cluster of a control plane's Machine.
func (r *reconciler) clusterOfControlPlane(ctx context.Context, obj client.Object) []ctrl.Request {
	machine, owner := obj.(*clusterv1.Machine), &clusterv1.Cluster{}
	if !placement.GroupOf(machine).IsControlPlane() ||
		r.client.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.ClusterName}, owner) != nil ||
		owner.Spec.InfrastructureRef.Kind != infrav1.Beskar7ClusterKind {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: owner.Namespace, Name: owner.Spec.InfrastructureRef.Name}}}
}
