package ownership

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// The names of the cache indexes.
const (
	byServer = "server"
	// HostsByConsumer finds the hosts whose claim has a machine's name.
	HostsByConsumer = "consumer"
)

// commonAfter is how many hosts must have a value for it to count as shared without
// a comparison, which would take quadratic time. A BMC can be shared too, but a system cannot.
const commonAfter = 16

// Index is a cache index that a Fleet needs.
type Index struct {
	Object client.Object
	Name   string
	Values client.IndexerFunc
}

// Indexes must be added to the cache once, before the controllers start.
var Indexes = []Index{
	{&infrav1.PhysicalHost{}, byServer, Keys},
	{&infrav1.Beskar7Machine{}, byServer, Keys},
	{&infrav1.PhysicalHost{}, HostsByConsumer, func(host client.Object) []string { return []string{host.(*infrav1.PhysicalHost).ConsumerName()} }},
}

// AddIndexes adds indexes to a cache.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer, indexes []Index) error {
	for _, i := range indexes {
		if err := indexer.IndexField(ctx, i.Object, i.Name, i.Values); err != nil {
			return fmt.Errorf("adding the index %s: %w", i.Name, err)
		}
	}
	return nil
}

// Keys returns what a host or a machine may have in common with others of its server.
func Keys(obj client.Object) []string {
	switch obj := obj.(type) {
	case *infrav1.PhysicalHost:
		return keysOf(obj, identitiesOf(obj))
	case *infrav1.Beskar7Machine:
		if pin := StoredPin(obj); pin != nil && usesServer(obj) {
			return append(pin.Values(), pin.AddressKeys()...)
		}
	}
	return nil
}

func keysOf(host *infrav1.PhysicalHost, identities []identity.Identity) []string {
	var keys []string
	if mac := identity.MAC(host.Spec.BootMACAddress); mac != "" {
		keys = append(keys, mac)
	}
	for _, id := range identities {
		keys = slices.Concat(keys, id.Values(), id.AddressKeys())
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// usesServer reports whether a machine has got as far as starting its server. Before
// that its pin may be of a host that it tried to claim, and lost.
func usesServer(machine *infrav1.Beskar7Machine) bool {
	phase := machine.Status.Phase
	return machine.Spec.ProviderID != "" || phase != "" && phase != infrav1.PhasePending
}

// identitiesOf returns what is known of the server that a host stands for. The
// status may have its new parts, or still describe another server from before the pin.
func identitiesOf(host *infrav1.PhysicalHost) []identity.Identity {
	if pin := StoredPin(host); pin != nil && host.Spec.ConsumerRef != nil {
		return withObserved(pin.Identity, Observed(host))
	}
	if meant := Meant(host); meant != nil {
		return withObserved(*meant, Observed(host))
	}
	return []identity.Identity{Observed(host)}
}

func withObserved(fixed, observed identity.Identity) []identity.Identity {
	if observed.Address = fixed.Address; observed.Equal(fixed) || len(observed.Values()) == 0 || !identity.Same(fixed, observed, nil) {
		return []identity.Identity{fixed}
	}
	return []identity.Identity{fixed, observed}
}

// Fleet is all hosts and machines that the manager watches, in any namespace or shard.
type Fleet struct {
	// Cache has the Indexes. Live reads from the API server.
	Cache, Live client.Reader
}

// HostsWith returns the hosts that have one of the keys, and the keys that too many
// have. The hosts share memory with the cache.
func (f Fleet) HostsWith(ctx context.Context, keys []string) ([]*infrav1.PhysicalHost, identity.Shared, error) {
	var found []*infrav1.PhysicalHost
	common := identity.Shared{}
	for _, key := range keys {
		var hosts infrav1.PhysicalHostList
		options := []client.ListOption{client.MatchingFields{byServer: key}, client.UnsafeDisableDeepCopy}
		if !identity.IsSystem(key) {
			options = append(options, client.Limit(commonAfter))
		}
		if err := f.Cache.List(ctx, &hosts, options...); err != nil {
			return nil, nil, err
		}
		if len(hosts.Items) >= commonAfter && !identity.IsSystem(key) {
			common[key] = true
			continue
		}
		for i := range hosts.Items {
			found = append(found, &hosts.Items[i])
		}
	}
	return sortedOnce(found), common, nil
}

func (f Fleet) machinesWith(ctx context.Context, keys []string) ([]*infrav1.Beskar7Machine, error) {
	var found []*infrav1.Beskar7Machine
	for _, key := range keys {
		var machines infrav1.Beskar7MachineList
		if err := f.Cache.List(ctx, &machines, client.MatchingFields{byServer: key}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for i := range machines.Items {
			found = append(found, &machines.Items[i])
		}
	}
	return sortedOnce(found), nil
}

// sortedOnce gives objects an order, so that a message names the same one each time.
func sortedOnce[T client.Object](objects []T) []T {
	order := func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	}
	slices.SortFunc(objects, order)
	return slices.CompactFunc(objects, func(a, b T) bool { return order(a, b) == 0 })
}
