package machine

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=patch

// choice is a set of hosts that the machine tries before those of the next.
type choice struct {
	hosts []*infrav1.PhysicalHost
	// kept means that they have the data of the machine's group.
	kept bool
	// wait means that one that cannot be had yet is better than any of a later choice.
	wait bool
}

func (p *pass) placementCache() placement.Cache {
	return placement.Cache{Reader: p.cache, Namespace: p.machine.Namespace}
}

// choices ends with the free hosts that match selector, and are not reserved for another group.
func (p *pass) choices(ctx context.Context, selector labels.Selector) ([]choice, error) {
	var free infrav1.PhysicalHostList
	if err := p.lookUp(ctx, &free, p.machine.Namespace, hostsClaimable, yes, p.Shard); err != nil {
		return nil, err
	}
	var last choice
	for i := range free.Items {
		if host := &free.Items[i]; selector.Matches(labels.Set(host.Labels)) && placement.Reserved(host).Bars(host, p.cluster, placement.GroupOf(p.owner)) == "" {
			last.hosts = append(last.hosts, host)
		}
	}
	preferred, err := p.preferred(ctx)
	return append(preferred, last), err
}

// preferred returns what comes before the free hosts of the machine's own zone. For most
// machines that is nothing, which takes no look at the whole fleet.
func (p *pass) preferred(ctx context.Context) ([]choice, error) {
	group, cache := placement.GroupOf(p.owner), p.placementCache()
	if group == (placement.Group{}) {
		return nil, nil
	}
	reusing, reusingErr := cache.Reusing(ctx)
	reserved, err := cache.ReservedFor(ctx, group)
	if err = errors.Join(err, reusingErr); err != nil || len(reusing)+len(reserved) == 0 && !placement.Movable(p.owner) {
		return nil, err
	}
	hosts, err := p.allHosts(ctx)
	if err != nil {
		return nil, err
	}
	survey, err := cache.Survey(ctx, p.cluster, group, placement.TemplateOf(p.machine), &p.machine.Spec, hosts)
	if err != nil {
		return nil, err
	}
	kept, wait := survey.Kept(p.owner)
	choices := []choice{{hosts: kept, kept: true, wait: wait}}
	if placement.Movable(p.owner) {
		for _, hosts := range survey.ByZone(p.owner) {
			choices = append(choices, choice{hosts: hosts, wait: true})
		}
	}
	return choices, nil
}

// allHosts reads from the API server those whose release the cache may have yet to see.
// Their machine can be gone by then, and nothing would show that they are worth waiting for.
func (p *pass) allHosts(ctx context.Context) ([]infrav1.PhysicalHost, error) {
	var list infrav1.PhysicalHostList
	if err := p.cache.List(ctx, &list, client.InNamespace(p.machine.Namespace), p.Shard, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for i := range list.Items {
		host := &list.Items[i]
		if host.Spec.ConsumerRef == nil || !lifecycle.Provisioned(&host.Status) && placement.ReservationOf(host) == nil || !p.Hosts.Stale(host) {
			continue
		}
		var latest infrav1.PhysicalHost
		if err := p.live.Get(ctx, client.ObjectKeyFromObject(host), &latest); err != nil {
			return nil, err
		}
		list.Items[i] = latest
	}
	return list.Items, nil
}

// awaited returns the host to wait for, once all that could be tried have been, or nil.
func (c choice) awaited() *infrav1.PhysicalHost {
	if !c.wait {
		return nil
	}
	for _, host := range byName(c.hosts) {
		if c.kept || !claimable(host) {
			return host
		}
	}
	return nil
}

// explainAwaited says why the machine waits for one host, although others may be free.
func (p *pass) explainAwaited(ctx context.Context, host *infrav1.PhysicalHost, kept bool, found string) (err error) {
	why := "is being released"
	if host.Spec.ConsumerRef == nil {
		why, err = p.whyNot(ctx, host, found)
	}
	purpose := "keeps the control plane spread over its zones"
	if kept {
		purpose = "has the data disks of an earlier machine (nodeReuse)"
	}
	p.notAssociated(infrav1.WaitingForPhysicalHostReason, fmt.Sprintf(
		"Waiting for host %s, which %s. It %s. To have another host taken, set spec.maintenance on this one", host.Name, purpose, why))
	return err
}

// followZone gives a control plane's Machine the zone of its host, so that the control plane
// spreads the others correctly. A change of that field starts no rollout.
func (p *pass) followZone(ctx context.Context) error {
	from, to := p.owner.Spec.FailureDomain, p.host.Labels[infrav1.ZoneLabel]
	if from == to || !placement.Movable(p.owner) {
		return nil
	}
	patch := client.MergeFrom(p.owner.DeepCopy())
	p.owner.Spec.FailureDomain = to
	if err := p.client.Patch(ctx, p.owner, patch); err != nil {
		p.notAssociated(infrav1.PhysicalHostAssociationFailedReason,
			fmt.Sprintf("Machine %s could not be given the failure domain of host %s, and will be tried again: %v", p.owner.Name, p.host.Name, err))
		return err
	}
	p.events.Eventf(p.machine, nil, corev1.EventTypeNormal, infrav1.FailureDomainChangedEvent, "Claim",
		"The failure domain of Machine %s is now %q, where host %s is, and not %q", p.owner.Name, to, p.host.Name, from)
	return nil
}
