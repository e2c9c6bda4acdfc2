package host

import (
	"context"
	"slices"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

func (r *reconciler) hostsOfSecret(ctx context.Context, secret client.Object) []ctrl.Request {
	requests := r.hostsIn(ctx, secret.GetNamespace(), bySecret, secret.GetName())
	if name, ok := strings.CutSuffix(secret.GetName(), token.SecretSuffix); ok {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}})
	}
	return requests
}

// hostsOfMachine wakes a host when its machine arrives, as it does after a move, or
// is gone. It also wakes the hosts that the machine's pin keeps from being used.
func (r *reconciler) hostsOfMachine(ctx context.Context, machine client.Object) []ctrl.Request {
	return append(r.hostsIn(ctx, machine.GetNamespace(), ownership.HostsByConsumer, machine.GetName()), r.hostsOfServer(ctx, machine)...)
}

// hostsOfServer are those that have something in common with a host's or a machine's server.
func (r *reconciler) hostsOfServer(ctx context.Context, obj client.Object) []ctrl.Request {
	hosts, _, err := r.fleet.HostsWith(ctx, ownership.Keys(obj))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the hosts of a server")
	}
	var requests []ctrl.Request
	for _, host := range hosts {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(host)})
	}
	return requests
}

func (r *reconciler) hostsIn(ctx context.Context, namespace, index, value string) []ctrl.Request {
	var hosts infrav1.PhysicalHostList
	if err := r.cache.List(ctx, &hosts, client.InNamespace(namespace), client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the hosts to wake", "index", index)
	}
	requests := make([]ctrl.Request, len(hosts.Items))
	for i := range requests {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&hosts.Items[i])
	}
	return requests
}

// ownershipChanged passes the changes of a host that matter to the others of its server.
var ownershipChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*infrav1.PhysicalHost), e.ObjectNew.(*infrav1.PhysicalHost)
	return old.Generation != now.Generation || lifecycle.HasBooted(&old.Status) != lifecycle.HasBooted(&now.Status) ||
		!slices.Equal(ownership.Keys(old), ownership.Keys(now))
}}

// machineChanged passes the changes of a machine that matter to hosts.
var machineChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld, e.ObjectNew
	return old.GetGeneration() != now.GetGeneration() || old.GetUID() != now.GetUID() || !slices.Equal(ownership.Keys(old), ownership.Keys(now))
}}
