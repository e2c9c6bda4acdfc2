package placement

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

const (
	byGroup   = "group"
	byDeleted = "deleted"
	byZoned   = "zoned"
)

// Indexes are those that a Cache needs.
var Indexes = []ownership.Index{
	{Object: &clusterv1.Machine{}, Name: byGroup, Values: func(obj client.Object) []string {
		return []string{GroupOf(obj.(*clusterv1.Machine)).String()}
	}},
	{Object: &infrav1.PhysicalHost{}, Name: byGroup, Values: func(obj client.Object) []string {
		if reservation := Reserved(obj.(*infrav1.PhysicalHost)); reservation != nil {
			return []string{reservation.For.String()}
		}
		return nil
	}},
	{Object: &infrav1.PhysicalHost{}, Name: byZoned, Values: func(obj client.Object) []string {
		if obj.GetLabels()[infrav1.ZoneLabel] != "" {
			return []string{byZoned}
		}
		return nil
	}},
	{Object: &infrav1.Beskar7Machine{}, Name: byDeleted, Values: func(obj client.Object) []string {
		if obj.GetDeletionTimestamp() != nil {
			return []string{byDeleted}
		}
		return nil
	}},
}

// Cache is one namespace of a manager's cache. What it returns must not be changed.
type Cache struct {
	Reader    client.Reader
	Namespace string
}

func (c Cache) list(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.Reader.List(ctx, list, append(opts, client.InNamespace(c.Namespace), client.UnsafeDisableDeepCopy)...)
}

// Members returns the Machines of a group.
func (c Cache) Members(ctx context.Context, group Group) ([]clusterv1.Machine, error) {
	var machines clusterv1.MachineList
	err := c.list(ctx, &machines, client.MatchingFields{byGroup: group.String()})
	return machines.Items, err
}

// ReservedFor returns the free hosts that are reserved for a group.
func (c Cache) ReservedFor(ctx context.Context, group Group) ([]infrav1.PhysicalHost, error) {
	var hosts infrav1.PhysicalHostList
	err := c.list(ctx, &hosts, client.MatchingFields{byGroup: group.String()})
	return hosts.Items, err
}

// HasZones reports whether any host of a shard has a zone. It looks at no host that has none.
func (c Cache) HasZones(ctx context.Context, shard client.ListOption) (bool, error) {
	var hosts infrav1.PhysicalHostList
	err := c.list(ctx, &hosts, client.MatchingFields{byZoned: byZoned}, shard, client.Limit(1))
	return len(hosts.Items) > 0, err
}

// Reusing names the templates that have spec.nodeReuse.
func (c Cache) Reusing(ctx context.Context) (sets.Set[string], error) {
	var templates infrav1.Beskar7MachineTemplateList
	err := c.list(ctx, &templates)
	names := sets.New[string]()
	for i := range templates.Items {
		if template := &templates.Items[i]; template.Spec.NodeReuse {
			names.Insert(template.Name)
		}
	}
	return names, err
}
