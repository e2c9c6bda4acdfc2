package address

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

// maxMessageSize is what the API server takes of an event's note.
const maxMessageSize = 1000

// Reconcile works on one host's addresses. The host may be gone.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	waits, err := r.reconcile(ctx, req.NamespacedName)
	switch {
	// The write that won may be to a host that holds no address, which is not watched.
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: racePoll}, nil
	case apierrors.IsNotFound(err), err == nil && waits:
		return ctrl.Result{RequeueAfter: poll}, nil
	}
	return ctrl.Result{}, err
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (waits bool, err error) {
	claims, err := r.cachedClaims(ctx, key)
	if err != nil {
		return false, err
	}
	if waits, err = r.unlinkDeleted(ctx, claims); err != nil {
		return false, err
	}
	host := &infrav1.PhysicalHost{}
	if err := r.cache.Get(ctx, key, host); err != nil || !r.manages(host) || !makePlan(host, claims).calledFor(host) {
		return waits, client.IgnoreNotFound(err)
	}

	// A deleted claim cannot be had back, so nothing is done on the cache's word.
	host = &infrav1.PhysicalHost{}
	if err := r.live.Get(ctx, key, host); err != nil || !r.manages(host) {
		return waits, err
	}
	if claims, err = r.liveClaims(ctx, key); err != nil {
		return false, err
	}
	p := makePlan(host, claims)
	// The claims go before the record of them, so a crash in between only holds an address longer.
	for _, claim := range p.drop {
		if err := r.client.Delete(ctx, claim, client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	if p.bind {
		if err := r.bind(ctx, host, &p.record); err != nil {
			return false, err
		}
	}
	if err := r.Hosts.Edit(ctx, host, func() { p.store(host) }); err != nil {
		return false, err
	}
	r.announce(ctx, host, p.released)
	return waits || p.bind && !p.record.Bound, nil
}

func (r *reconciler) manages(host *infrav1.PhysicalHost) bool {
	return r.Shard.Serves(host) && !annotations.HasPaused(host) && host.DeletionTimestamp.IsZero()
}

func (r *reconciler) announce(ctx context.Context, host *infrav1.PhysicalHost, released []network.Address) {
	if len(released) == 0 {
		return
	}
	var texts []string
	for _, held := range released {
		texts = append(texts, held.Address.Addr().String())
		if key := (grant{host.Namespace, held.Address.Addr()}); r.granted[key] == host.Name && !holds(host, key.address) {
			delete(r.granted, key)
		}
	}
	ctrl.LoggerFrom(ctx).Info("Released addresses", "addresses", texts)
	r.events.Eventf(host, nil, corev1.EventTypeNormal, infrav1.AddressesReleasedEvent, "ReleaseAddresses",
		"%s", truncate.End("The host no longer holds "+strings.Join(texts, ", "), maxMessageSize, "..."))
}

func holds(host *infrav1.PhysicalHost, address netip.Addr) bool {
	return slices.ContainsFunc(network.Of(host).Addresses, func(held network.Address) bool { return held.Address.Addr() == address })
}
