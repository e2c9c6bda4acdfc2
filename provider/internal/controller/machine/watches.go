package machine

import (
	"context"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

var ownerToMachine = util.MachineToInfrastructureMapFunc(infrav1.GroupVersion.WithKind(infrav1.Beskar7MachineKind))

func (r *reconciler) machinesOfHost(ctx context.Context, obj client.Object) []ctrl.Request {
	host := obj.(*infrav1.PhysicalHost)
	requests := r.machinesIn(ctx, host.Namespace, machinesByProviderID, wire.ProviderID(host.Namespace, host.Name))
	if name := host.ConsumerName(); name != "" {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: host.Namespace, Name: name}})
	}
	return requests
}

// waitingMachines are the machines that may have waited for a free host, or for a deleted
// machine, whose provider ID kept its host from them to the last.
func (r *reconciler) waitingMachines(ctx context.Context, awaited client.Object) []ctrl.Request {
	return r.machinesIn(ctx, awaited.GetNamespace(), machinesWaiting, yes)
}

func (r *reconciler) machinesOfCluster(ctx context.Context, cluster client.Object) []ctrl.Request {
	return r.machinesOwnedBy(ctx, cluster.GetNamespace(), ownersByCluster, cluster.GetName())
}

// machinesOfSecret are those whose bootstrap data it holds, and the one whose run needs its token.
func (r *reconciler) machinesOfSecret(ctx context.Context, secret client.Object) []ctrl.Request {
	requests := r.machinesOwnedBy(ctx, secret.GetNamespace(), ownersByBootstrapSecret, secret.GetName())
	if host := r.hostOfTokenSecret(ctx, secret); host != nil && run.Of(host).Active() {
		requests = append(requests, r.machinesOfHost(ctx, host)...)
	}
	return requests
}

// machinesOfDeletedSecret is the machine that may have found the Secret in its way.
func (r *reconciler) machinesOfDeletedSecret(ctx context.Context, secret client.Object) []ctrl.Request {
	if host := r.hostOfTokenSecret(ctx, secret); host != nil {
		return r.machinesOfHost(ctx, host)
	}
	return nil
}

func (r *reconciler) hostOfTokenSecret(ctx context.Context, secret client.Object) *infrav1.PhysicalHost {
	name, ok := strings.CutSuffix(secret.GetName(), token.SecretSuffix)
	host := &infrav1.PhysicalHost{}
	if !ok || r.cache.Get(ctx, client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}, host) != nil {
		return nil
	}
	return host
}

func (r *reconciler) machinesIn(ctx context.Context, namespace, index, value string) []ctrl.Request {
	var machines infrav1.Beskar7MachineList
	if err := r.lookUp(ctx, &machines, namespace, index, value); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the machines to wake", "index", index)
	}
	requests := make([]ctrl.Request, len(machines.Items))
	for i := range requests {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&machines.Items[i])
	}
	return requests
}

// machinesOwnedBy returns the machines of the Machines that an index finds.
func (r *reconciler) machinesOwnedBy(ctx context.Context, namespace, index, value string) (requests []ctrl.Request) {
	var owners clusterv1.MachineList
	if err := r.lookUp(ctx, &owners, namespace, index, value); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the owners of the machines to wake", "index", index)
	}
	for i := range owners.Items {
		requests = append(requests, ownerToMachine(ctx, &owners.Items[i])...)
	}
	return requests
}
