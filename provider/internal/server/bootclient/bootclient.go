// Package bootclient keeps a host's boot script from a client whose address is
// known to be another server's. A provisioned node that stays on the provisioning
// network could otherwise ask with the host's MAC, and get its bootstrap data.
package bootclient

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/staticip"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// AddressIndex is the cache index, of hosts and of machines, that Addresses fills.
const AddressIndex = "bootclient.address"

// Addresses returns those that a host's BMC lists, or the static one of a machine
// that has a host. The addresses in a report are left out: they are leases, which
// DHCP may since have given to another server.
func Addresses(obj client.Object) []string {
	switch obj := obj.(type) {
	case *infrav1.PhysicalHost:
		return obj.Status.HardwareDetails.IPAddresses
	case *infrav1.Beskar7Machine:
		hasHost := obj.Spec.ProviderID != "" || meta.IsStatusConditionTrue(obj.Status.Conditions, infrav1.PhysicalHostAssociatedCondition)
		if settings, err := staticip.Parse(obj.Spec.StaticIP); err == nil && hasHost {
			return []string{settings.Address.Addr().String()}
		}
	}
	return nil
}

// Check returns a token.Denied if peer is the address of another server than
// the run's. cache needs AddressIndex.
func Check(ctx context.Context, cache client.Reader, peer netip.Addr, r *run.Run) error {
	atPeer := []client.ListOption{client.MatchingFields{AddressIndex: peer.String()}, client.UnsafeDisableDeepCopy}
	var hosts infrav1.PhysicalHostList
	if err := cache.List(ctx, &hosts, atPeer...); err != nil {
		return err
	}
	own := slices.Contains(Addresses(r.Host), peer.String())
	for i := range hosts.Items {
		other := &hosts.Items[i]
		// A free host that lists the host's own address is the same server registered twice, or out of date.
		if key := client.ObjectKeyFromObject(other); key != client.ObjectKeyFromObject(r.Host) && (!own || other.Spec.ConsumerRef != nil) {
			return token.Denied(fmt.Sprintf("the BMC of host %s lists the client's address; if that is a mistake, give each server an address of its own", key))
		}
	}

	var machines infrav1.Beskar7MachineList
	if err := cache.List(ctx, &machines, atPeer...); err != nil {
		return err
	}
	for i := range machines.Items {
		// The machine whose release is being erased outlasts that release by a moment.
		machine := &machines.Items[i]
		leaving := !machine.DeletionTimestamp.IsZero() && machine.Namespace == r.Host.Namespace && machine.Annotations[infrav1.ClaimedHostAnnotation] == r.Host.Name
		if key := client.ObjectKeyFromObject(machine); !leaving && (r.Machine == nil || key != client.ObjectKeyFromObject(r.Machine)) {
			return token.Denied(fmt.Sprintf("the client's address is the staticIP of machine %s; if that is a mistake, keep DHCP from leasing it", key))
		}
	}
	return nil
}
