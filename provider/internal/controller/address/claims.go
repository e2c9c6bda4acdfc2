package address

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/labels/format"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

// moveLabel makes clusterctl move a claim together with its IPAddress.
const moveLabel = "clusterctl.cluster.x-k8s.io/move-hierarchy"

func (r *reconciler) cachedClaims(ctx context.Context, host client.ObjectKey) ([]metav1.PartialObjectMetadata, error) {
	return r.listClaims(ctx, r.cache, host, client.MatchingFields{claimsByHost: host.Name})
}

func (r *reconciler) liveClaims(ctx context.Context, host client.ObjectKey) ([]metav1.PartialObjectMetadata, error) {
	return r.listClaims(ctx, r.live, host, client.MatchingLabels{infrav1.HostLabel: format.MustFormatValue(host.Name)})
}

func (r *reconciler) listClaims(ctx context.Context, reader client.Reader, host client.ObjectKey, match client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	if !r.watchesClaims {
		return nil, nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(ipamv1.GroupVersion.WithKind(claimKind.Kind + "List"))
	err := reader.List(ctx, &list, client.InNamespace(host.Namespace), match)
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(claimKind)
	}
	return slices.DeleteFunc(list.Items, func(claim metav1.PartialObjectMetadata) bool { return holderOf(&claim) != host.Name }), err
}

// claim returns the address of a want's claim, which it makes or takes over if need be.
func (r *reconciler) claim(ctx context.Context, host *infrav1.PhysicalHost, cluster string, want network.Want) (network.Address, error) {
	if !r.watchesClaims {
		return network.Address{}, waitFor(infrav1.WaitingForIPAddressReason, "The CRD of IPAddressClaim %s is missing. Install Cluster API's, and restart the manager", ipamv1.GroupVersion)
	}
	claim := &ipamv1.IPAddressClaim{}
	err := r.live.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: want.Claim}, claim)
	switch {
	case apierrors.IsNotFound(err):
		claim.Namespace, claim.Name = host.Namespace, want.Claim
		claim.Spec.PoolRef = ipamv1.IPPoolReference{APIGroup: want.Pool.APIGroup, Kind: want.Pool.Kind, Name: want.Pool.Name}
		link(claim, host, cluster)
		if err = r.client.Create(ctx, claim); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			err = waitFor(infrav1.WaitingForIPAddressReason, "IPAddressClaim %s was refused. Check quotas, RBAC and admission policies: %v", claim.Name, err)
		}
	case err != nil:
	case !claim.DeletionTimestamp.IsZero():
		err = waitFor(infrav1.WaitingForIPAddressReason, "The last IPAddressClaim %s is still being deleted. Check that its IPAM provider runs, and that its Cluster is not paused", claim.Name)
	default:
		err = patcher.New(r.client).Edit(ctx, claim, func() { link(claim, host, cluster) })
	}
	if err != nil {
		return network.Address{}, err
	}
	return r.addressOf(ctx, claim)
}

// link ties a claim to its host and its Cluster. The IPAM provider then leaves it alone during
// a move. The Cluster is named by the label, since spec.clusterName could not be taken back.
func link(claim *ipamv1.IPAddressClaim, host *infrav1.PhysicalHost, cluster string) {
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, infrav1.ClaimHostAnnotation, host.Name)
	metav1.SetMetaDataLabel(&claim.ObjectMeta, infrav1.HostLabel, format.MustFormatValue(host.Name))
	metav1.SetMetaDataLabel(&claim.ObjectMeta, clusterv1.ClusterNameLabel, cluster)
	metav1.SetMetaDataLabel(&claim.ObjectMeta, moveLabel, "")
	if shard, ok := host.Labels[clusterv1.WatchLabel]; ok {
		claim.Labels[clusterv1.WatchLabel] = shard
	}
}

func (r *reconciler) addressOf(ctx context.Context, claim *ipamv1.IPAddressClaim) (network.Address, error) {
	given, pool := &ipamv1.IPAddress{}, claim.Spec.PoolRef
	var err error
	if name := claim.Status.AddressRef.Name; name != "" {
		err = r.live.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: name}, given)
	}
	if client.IgnoreNotFound(err) != nil {
		return network.Address{}, err
	}
	if given.Name == "" {
		why := "Check that the pool exists and has a free address, and that its IPAM provider runs"
		if ready := meta.FindStatusCondition(claim.Status.Conditions, ipamv1.IPAddressClaimReadyCondition); ready != nil && ready.Status == metav1.ConditionFalse {
			why = fmt.Sprintf("Its provider says %s: %.400s", ready.Reason, ready.Message)
		}
		return network.Address{}, waitFor(infrav1.WaitingForIPAddressReason, "%s %s has given none to IPAddressClaim %s. %s. A released host keeps its addresses until it is erased",
			pool.Kind, pool.Name, claim.Name, why)
	}
	ip, _ := netip.ParseAddr(given.Spec.Address) // It is checked as part of the prefix.
	address := network.Address{Claim: claim.Name, Address: netip.PrefixFrom(ip, int(ptr.Deref(given.Spec.Prefix, -1)))}
	if address.Gateway.UnmarshalText([]byte(given.Spec.Gateway)) != nil || !address.Address.IsValid() {
		return network.Address{}, waitFor(infrav1.WaitingForIPAddressReason, "IPAddress %s has no valid address, prefix or gateway. Correct the pool, and delete IPAddressClaim %s", given.Name, claim.Name)
	}
	return address, nil
}

// markGiven notes on a claim that a server may use its address, in case the host loses its own record.
func (r *reconciler) markGiven(ctx context.Context, namespace string, address network.Address) error {
	if address.Claim == "" {
		return nil
	}
	claim := &ipamv1.IPAddressClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: address.Claim}}
	unmarked := client.MergeFrom(claim.DeepCopy())
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, infrav1.ClaimAddressAnnotation, address.Address.String())
	return r.client.Patch(ctx, claim, unmarked)
}

// unlinkDeleted takes the Cluster's name off the claims that are being deleted, by whomever. An
// IPAM provider frees no claim whose Cluster is gone, and an erase often ends after its Cluster
// has. A claim whose Cluster is paused may be part of a move, and waits.
func (r *reconciler) unlinkDeleted(ctx context.Context, claims []metav1.PartialObjectMetadata) (waits bool, err error) {
	for _, claim := range claims {
		name := claim.Labels[clusterv1.ClusterNameLabel]
		if claim.DeletionTimestamp.IsZero() || name == "" || !r.Shard.Serves(&claim) || metav1.HasAnnotation(claim.ObjectMeta, infrav1.DeleteForMoveAnnotation) {
			continue
		}
		cluster := &clusterv1.Cluster{}
		if err := r.cache.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: name}, cluster); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if annotations.IsPaused(cluster, cluster) {
			waits = true
			continue
		}
		if err := patcher.New(r.client).Edit(ctx, &claim, func() { delete(claim.Labels, clusterv1.ClusterNameLabel) }); client.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	return waits, nil
}
