package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

// findHost sets p.host to the host that the machine holds, if it holds one.
func (p *pass) findHost(ctx context.Context) error {
	names, err := p.possibleHosts(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		host, err := p.heldHost(ctx, p.cache, name)
		// The cache may lack a new claim, or still show that of an earlier machine
		// of this name.
		if err == nil && (host == nil || host.Spec.ConsumerRef.UID != p.machine.UID) {
			host, err = p.heldHost(ctx, p.live, name)
		}
		if err != nil {
			return err
		}
		if host == nil {
			continue
		}
		if p.Hosts.Stale(host) {
			return halt(racePoll)
		}
		p.host = host
		return p.ensureFinalizer(ctx)
	}
	return nil
}

// possibleHosts names the hosts that the machine may hold, the likeliest first.
func (p *pass) possibleHosts(ctx context.Context) ([]string, error) {
	var claimed infrav1.PhysicalHostList
	if err := p.lookUp(ctx, &claimed, p.machine.Namespace, hostsByConsumer, p.machine.Name); err != nil {
		return nil, err
	}
	var names []string
	add := func(name string) {
		if name != "" && !strings.ContainsAny(name, "/%") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	add(strings.TrimPrefix(p.machine.Spec.ProviderID, wire.ProviderID(p.machine.Namespace, "")))
	add(p.machine.Annotations[infrav1.ClaimedHostAnnotation])
	for i := range claimed.Items {
		add(claimed.Items[i].Name)
	}
	return names, nil
}

// heldHost returns the named host if its consumerRef names the machine, or nil.
func (p *pass) heldHost(ctx context.Context, reader client.Reader, name string) (*infrav1.PhysicalHost, error) {
	host := &infrav1.PhysicalHost{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: p.machine.Namespace, Name: name}, host)
	if err != nil || host.ConsumerName() != p.machine.Name {
		return nil, client.IgnoreNotFound(err)
	}
	return host, nil
}

// claimHost claims the likeliest host, unless the machine has one.
func (p *pass) claimHost(ctx context.Context) error {
	if p.host == nil || p.status.Phase == "" {
		p.status.Phase = infrav1.PhasePending
	}
	step := p.checkClaim
	if p.host == nil {
		step = p.claimNew
	}
	if err := step(ctx); err != nil {
		return err
	}
	p.markAssociated()
	return nil
}

// checkClaim halts at a claim that claimNew would not have made: one that was
// written by hand, restored from a backup, or made before the host's own machine was.
func (p *pass) checkClaim(ctx context.Context) error {
	resident, err := p.hasResident(ctx, p.host)
	objection := cmp.Or(resident, nameTooLong(p.host))
	if objection == "" || err != nil {
		return err
	}
	p.notAssociated(infrav1.PhysicalHostAssociationFailedReason, objection+". Correct or remove the host's spec.consumerRef")
	return halt(poll)
}

// nameTooLong says so if the objects that are named for a host could not be stored.
func nameTooLong(host *infrav1.PhysicalHost) string {
	const longest = validation.DNS1123SubdomainMaxLength - max(len(token.SecretSuffix), len(infrav1.InspectionResultSuffix))
	if len(host.Name) <= longest {
		return ""
	}
	return fmt.Sprintf("Host %s needs a name of at most %d characters", host.Name, longest)
}

func (p *pass) markAssociated() {
	p.set(infrav1.PhysicalHostAssociatedCondition, metav1.ConditionTrue, infrav1.PhysicalHostAssociatedReason, "The host is "+p.host.Name)
}

func (p *pass) notAssociated(reason, message string) {
	p.set(infrav1.PhysicalHostAssociatedCondition, metav1.ConditionFalse, reason, message)
}

func (p *pass) claimNew(ctx context.Context) error {
	selector, err := p.placement()
	if err != nil {
		p.notAssociated(infrav1.InvalidHostSelectorReason, fmt.Sprintf("spec.hostSelector is invalid: %v. Correct it in the template", err))
		return p.fail(infrav1.InvalidHostSelectorReason, "spec.hostSelector is invalid: %v. Correct it in the template", err)
	}
	if !p.claiming.take(client.ObjectKeyFromObject(p.machine)) {
		return errQueued
	}
	start, ending := time.Now(), metrics.NoHosts
	defer func() { metrics.Claim(p.machine.Namespace, ending, start) }()

	var free infrav1.PhysicalHostList
	if err := p.lookUp(ctx, &free, p.machine.Namespace, hostsClaimable, yes, p.Shard); err != nil {
		ending = metrics.Failure
		return err
	}
	wait, passedOver := halt(hostPoll), ""
	for _, candidate := range rank(free.Items, selector, p.machine.Spec.HardwareRequirements) {
		contested := false
		objection, err := p.runsLiveNode(ctx, candidate)
		if objection = cmp.Or(objection, nameTooLong(candidate)); objection == "" && err == nil {
			contested, err = p.tryClaim(ctx, candidate)
		}
		switch {
		case err != nil:
			ending = metrics.Failure
			p.notAssociated(infrav1.PhysicalHostAssociationFailedReason,
				fmt.Sprintf("Host %s could not be claimed, and will be tried again: %v", candidate.Name, err))
			return err
		case p.host != nil:
			ending = metrics.Success
			return nil
		case contested:
			ending, wait = metrics.Conflict, halt(racePoll)
		default:
			passedOver = ". " + objection
		}
	}

	reason, message := infrav1.WaitingForPhysicalHostReason, "No PhysicalHost in this namespace is Available. Add one, or release one"
	if !selector.Empty() {
		reason = infrav1.NoMatchingPhysicalHostReason
		message = fmt.Sprintf("No Available PhysicalHost has the labels %s. Add or label one, or release one", selector)
	}
	if p.Shard != "" {
		message += fmt.Sprintf(". This manager takes only hosts with the label %s=%s", clusterv1.WatchLabel, p.Shard)
	}
	p.notAssociated(reason, message+passedOver)
	return wait
}

// placement returns the labels that a host needs: the machine's, and its owner's zone.
func (p *pass) placement() (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(p.machine.Spec.HostSelector, &metav1.LabelSelector{}))
	if zone := p.owner.Spec.FailureDomain; zone != "" && err == nil {
		inZone, _ := labels.SelectorFromValidatedSet(labels.Set{infrav1.ZoneLabel: zone}).Requirements()
		selector = selector.Add(inZone...)
	}
	return selector, err
}

// tryClaim sets p.host if it wins the candidate. Otherwise contested says
// whether another writer was in the way, who may yet leave the host free.
func (p *pass) tryClaim(ctx context.Context, candidate *infrav1.PhysicalHost) (contested bool, err error) {
	key := client.ObjectKeyFromObject(candidate)
	if p.Hosts.Stale(candidate) {
		return true, nil
	}

	if outdated, err := p.outdatedNote(ctx, key.Name); outdated || err != nil {
		return outdated, err
	}
	// The machine notes the host first. Whoever reconciles it next then finds the
	// claim however far the cache lags, and neither claims twice nor leaks a host.
	if err := p.edit(ctx, func() { p.annotate(infrav1.ClaimedHostAnnotation, key.Name) }); err != nil {
		return false, err
	}
	hasData, err := p.hasBootstrapData(ctx)
	if err != nil {
		return false, err
	}
	p.fresh.Store(client.ObjectKeyFromObject(p.machine), freshClaim{host: key.Name, machine: p.machine.UID, made: time.Now()})
	host := candidate.DeepCopy()
	err = p.Hosts.Edit(ctx, host, func() {
		host.Spec.ConsumerRef = &corev1.ObjectReference{
			APIVersion: infrav1.GroupVersion.String(), Kind: infrav1.Beskar7MachineKind,
			Namespace: p.machine.Namespace, Name: p.machine.Name, UID: p.machine.UID,
		}
		if hasData {
			p.signalBootstrapURL(host)
		}
	})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return true, nil
	}
	if err == nil {
		p.host = host
	}
	return false, err
}

// outdatedNote reports whether the machine notes the host only in the cache. A
// note that seems to be there is not written, so no lock would show that the
// machine has since gone for another host.
func (p *pass) outdatedNote(ctx context.Context, host string) (bool, error) {
	if p.machine.Annotations[infrav1.ClaimedHostAnnotation] != host {
		return false, nil
	}
	latest := &infrav1.Beskar7Machine{}
	err := p.live.Get(ctx, client.ObjectKeyFromObject(p.machine), latest)
	return latest.ResourceVersion != p.machine.ResourceVersion, err
}

// rank returns the hosts that match, in the order in which to try them: those
// known to be big enough, then those never inspected, then the doubtful ones.
func rank(hosts []infrav1.PhysicalHost, selector labels.Selector, minimum *infrav1.HardwareRequirements) []*infrav1.PhysicalHost {
	var proven, unknown, doubtful []*infrav1.PhysicalHost
	for i := range hosts {
		host := &hosts[i]
		_, failed := host.Annotations[infrav1.LastRunFailedAnnotation]
		switch report := host.Status.InspectionReport; {
		case !selector.Matches(labels.Set(host.Labels)):
		case failed || report != nil && len(shortfalls(report.Report, minimum)) > 0:
			doubtful = append(doubtful, host)
		case report == nil:
			unknown = append(unknown, host)
		default:
			proven = append(proven, host)
		}
	}
	for _, group := range [][]*infrav1.PhysicalHost{proven, unknown, doubtful} {
		slices.SortFunc(group, func(a, b *infrav1.PhysicalHost) int { return cmp.Compare(a.Name, b.Name) })
	}
	return slices.Concat(proven, unknown, doubtful)
}
