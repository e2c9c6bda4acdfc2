package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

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
	if err := p.followZone(ctx); err != nil {
		return err
	}
	p.markAssociated()
	return nil
}

func (p *pass) markAssociated() {
	p.set(infrav1.PhysicalHostAssociatedCondition, metav1.ConditionTrue, infrav1.PhysicalHostAssociatedReason, "The host is "+p.host.Name)
}

func (p *pass) notAssociated(reason, message string) {
	p.set(infrav1.PhysicalHostAssociatedCondition, metav1.ConditionFalse, reason, message)
}

func (p *pass) claimNew(ctx context.Context) error {
	selector, err := p.selector(p.owner.Spec.FailureDomain)
	if err != nil {
		p.notAssociated(infrav1.InvalidHostSelectorReason, fmt.Sprintf("spec.hostSelector is invalid: %v. Correct it in the template", err))
		return p.fail(infrav1.InvalidHostSelectorReason, "spec.hostSelector is invalid: %v. Correct it in the template", err)
	}
	if !p.claiming.take(client.ObjectKeyFromObject(p.machine)) {
		return errQueued
	}
	start, outcome := time.Now(), metrics.NoHosts
	defer func() { metrics.Claim(p.machine.Namespace, outcome, start) }()

	choices, err := p.choices(ctx, selector)
	if err != nil {
		outcome = metrics.Failure
		return err
	}
	wait, skipped := requeue(hostPoll), map[string]string{}
	for _, choice := range choices {
		for _, candidate := range p.rankByNetwork(rank(choice.hosts, p.machine.Spec.HardwareRequirements)) {
			why, contested, err := p.tryCandidate(ctx, candidate)
			switch {
			case err != nil:
				outcome = metrics.Failure
				p.notAssociated(infrav1.PhysicalHostAssociationFailedReason,
					fmt.Sprintf("Host %s could not be claimed, and will be tried again: %v", candidate.Name, err))
				return err
			case p.host != nil:
				outcome = metrics.Success
				return nil
			case contested:
				outcome, wait = metrics.Conflict, requeue(racePoll)
			default:
				skipped[candidate.Name] = why
			}
		}
		if host := choice.awaited(); host != nil {
			return cmp.Or(p.explainAwaited(ctx, host, choice.kept, skipped[host.Name]), error(wait))
		}
		if outcome == metrics.Conflict {
			break
		}
	}
	if placement.Movable(p.owner) {
		selector, _ = p.selector("") // It has been parsed above.
	}
	return cmp.Or(p.explainWait(ctx, selector, skipped), error(wait))
}

// tryCandidate is tryClaim, unless another host or machine is a reason not to.
func (p *pass) tryCandidate(ctx context.Context, candidate *infrav1.PhysicalHost) (whyNot string, contested bool, err error) {
	if whyNot, err = p.otherNode(ctx, candidate); whyNot != "" || err != nil {
		return whyNot, false, err
	}
	peers, err := p.fleet().Peers(ctx, candidate)
	if err != nil {
		return "", false, err
	}
	if peers.HasDuplicates() {
		p.claimingDuplicate.Lock()
		defer p.claimingDuplicate.Unlock()
	}
	if conflict, err := p.conflictWith(ctx, peers); err != nil {
		return "", false, err
	} else if conflict != nil {
		return conflict.Why, false, nil
	}
	contested, err = p.tryClaim(ctx, candidate)
	return "", contested, err
}

// selector returns the labels that a host needs: the machine's, and a zone unless that is empty.
func (p *pass) selector(zone string) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(p.machine.Spec.HostSelector, &metav1.LabelSelector{}))
	if zone != "" && err == nil {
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

	if outdated, err := p.annotationIsStale(ctx, key.Name); outdated || err != nil {
		return outdated, err
	}
	// The machine notes the host first. Whoever reconciles it next then finds the
	// claim however far the cache lags, and neither claims twice nor leaks a host.
	pin := ownership.Pin{Identity: ownership.Observed(candidate), Machine: p.machine.UID}
	if err := p.edit(ctx, func() { p.note(key.Name, pin) }); err != nil {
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
		pin.Store(&host.ObjectMeta)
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

// annotationIsStale reports whether the machine notes the host only in the cache. A
// note that seems to be there is not written, so no lock would show that the
// machine has since gone for another host.
func (p *pass) annotationIsStale(ctx context.Context, host string) (bool, error) {
	if p.machine.Annotations[infrav1.ClaimedHostAnnotation] != host {
		return false, nil
	}
	latest := &infrav1.Beskar7Machine{}
	err := p.live.Get(ctx, client.ObjectKeyFromObject(p.machine), latest)
	return latest.ResourceVersion != p.machine.ResourceVersion, err
}

// rank returns the hosts that can be claimed, in the order in which to try them: those
// known to be big enough, then those never inspected, then the doubtful ones.
func rank(hosts []*infrav1.PhysicalHost, minimum *infrav1.HardwareRequirements) []*infrav1.PhysicalHost {
	var proven, unknown, doubtful []*infrav1.PhysicalHost
	for _, host := range hosts {
		_, failed := host.Annotations[infrav1.LastRunFailedAnnotation]
		switch report := host.Status.InspectionReport; {
		case !claimable(host), placement.Unmatched(host, minimum) != "":
		case failed || report != nil && len(placement.Shortfalls(report.Report, minimum)) > 0:
			doubtful = append(doubtful, host)
		case report == nil:
			unknown = append(unknown, host)
		default:
			proven = append(proven, host)
		}
	}
	return slices.Concat(byName(proven), byName(unknown), byName(doubtful))
}

// errQueued ends a pass, without the usual write of its status, until it is the machine's turn.
var errQueued = errors.New("another machine is claiming a host")

// claimQueue lets one machine of a namespace look for a host at a time, without blocking a worker.
//
// That keeps machines from racing for one host. It also makes a busy API server admit new
// runs only as fast as it finishes old ones: a thousand that began at once would all crawl,
// each with its timeout running, its BMC being polled and its connections open.
type claimQueue struct {
	mu sync.Mutex
	// queues has the waiting machines of each namespace. It is the turn of the first.
	queues map[string][]string
}

// take reports whether it is the machine's turn, and otherwise queues it.
func (t *claimQueue) take(machine client.ObjectKey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[string][]string{}
	}
	queue := t.queues[machine.Namespace]
	if !slices.Contains(queue, machine.Name) {
		queue = append(queue, machine.Name)
		t.queues[machine.Namespace] = queue
	}
	return queue[0] == machine.Name
}

// end must follow every pass but one that was queued, since a machine may have no more use for its turn.
// It returns the machine to wake, if the turn has gone to one.
func (t *claimQueue) end(machine client.ObjectKey) (next client.ObjectKey, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch queue := t.queues[machine.Namespace]; {
	case len(queue) == 0 || queue[0] != machine.Name:
		return next, false
	case len(queue) == 1:
		delete(t.queues, machine.Namespace)
		return next, false
	default:
		t.queues[machine.Namespace] = queue[1:]
		return client.ObjectKey{Namespace: machine.Namespace, Name: queue[1]}, true
	}
}
