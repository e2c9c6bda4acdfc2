package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

// These bound what a waiting machine says. They also keep its message, and so its
// status, from changing with every claim in a large fleet.
const (
	maxExamined       = 64
	maxReasons        = 6
	maxHostsPerReason = 4
)

func claimable(host *infrav1.PhysicalHost) bool {
	return host.Spec.ConsumerRef == nil && run.WhyUnclaimable(host) == ""
}

// explainWait says which hosts match but cannot be had, and why. skipped has
// the reasons that were found when hosts were tried.
func (p *pass) explainWait(ctx context.Context, selector labels.Selector, skipped map[string]string) error {
	var list infrav1.PhysicalHostList
	err := p.cache.List(ctx, &list, client.InNamespace(p.machine.Namespace), client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	// Free hosts come first: they are the ones that a person can do something about.
	var free, claimed []*infrav1.PhysicalHost
	for i := range list.Items {
		if host := &list.Items[i]; host.Spec.ConsumerRef == nil {
			free = append(free, host)
		} else {
			claimed = append(claimed, host)
		}
	}
	hosts := slices.Concat(byName(free), byName(claimed))

	reason, sentences := infrav1.WaitingForPhysicalHostReason, []string{"No PhysicalHost in this namespace can be claimed. Add one, or release one"}
	if !selector.Empty() {
		reason = infrav1.NoMatchingPhysicalHostReason
		sentences[0] = fmt.Sprintf("No PhysicalHost with the labels %s can be claimed. Add or label one, or release one", selector)
	}
	inMaintenance := 0
	for _, host := range free {
		if host.Spec.Maintenance {
			inMaintenance++
		}
	}
	if inMaintenance > 0 {
		sentences = append(sentences, fmt.Sprintf("Free hosts in maintenance: %d", inMaintenance))
	}
	minimum := p.machine.Spec.HardwareRequirements
	if unfit := slices.DeleteFunc(free, func(h *infrav1.PhysicalHost) bool { return placement.Unmatched(h, minimum) == "" }); len(unfit) > 0 {
		sentences = append(sentences, fmt.Sprintf("Free hosts skipped because no stored report meets spec.hardwareRequirements: %d", len(unfit)))
	}
	if placement.MatchesAtClaim(minimum) {
		reason = infrav1.NoMatchingPhysicalHostReason
	}
	if p.Shard != "" {
		sentences = append(sentences, fmt.Sprintf("This manager takes only hosts with the label %s=%s", clusterv1.WatchLabel, p.Shard))
	}
	reasons, err := p.describeHosts(ctx, hosts, skipped)
	p.notAssociated(reason, strings.Join(append(sentences, reasons...), ". "))
	return err
}

// describeHosts returns a sentence for each reason that the first of the hosts have.
func (p *pass) describeHosts(ctx context.Context, hosts []*infrav1.PhysicalHost, skipped map[string]string) ([]string, error) {
	var reasons []string
	names, named := map[string][]string{}, 0
	for _, host := range hosts[:min(len(hosts), maxExamined)] {
		why, err := p.whyNot(ctx, host, skipped[host.Name])
		if err != nil {
			return nil, err
		}
		if names[why] == nil && len(reasons) < maxReasons {
			reasons = append(reasons, why)
		}
		if slices.Contains(reasons, why) && len(names[why]) < maxHostsPerReason {
			names[why], named = append(names[why], host.Name), named+1
		}
	}
	var sentences []string
	for _, why := range reasons {
		sentence := "Host " + names[why][0] + " " + why
		if others := names[why][1:]; len(others) > 0 {
			sentence += "; likewise " + strings.Join(others, ", ")
		}
		sentences = append(sentences, sentence)
	}
	if named < len(hosts) {
		sentences = append(sentences, "kubectl get physicalhosts -o wide shows the rest")
	}
	return sentences, nil
}

func (p *pass) whyNot(ctx context.Context, host *infrav1.PhysicalHost, found string) (string, error) {
	if !p.Shard.Serves(host) {
		return "lacks that label", nil
	}
	ref := host.Spec.ConsumerRef
	if ref == nil {
		reason, err := p.otherNode(ctx, host)
		return cmp.Or(reason, found, run.WhyUnclaimable(host), placement.Reserved(host).Bars(host, p.cluster, placement.GroupOf(p.owner)),
			placement.Unmatched(host, p.machine.Spec.HardwareRequirements), "was being claimed by another machine"), err
	}
	holder, err := ownership.Holder(ctx, p.cache, host)
	if holder == nil && host.ConsumerName() != "" {
		return lifecycle.Orphaned(ref.Name), err
	}
	return fmt.Sprintf("is claimed by %s %.253s", ref.Kind, ref.Name), err
}

func byName(hosts []*infrav1.PhysicalHost) []*infrav1.PhysicalHost {
	slices.SortFunc(hosts, func(a, b *infrav1.PhysicalHost) int { return cmp.Compare(a.Name, b.Name) })
	return hosts
}
