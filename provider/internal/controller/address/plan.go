package address

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

// plan is the next step for a host's addresses.
type plan struct {
	// record is the one to store. It lacks the addresses in released.
	record   network.Record
	released []network.Address
	// drop has the claims to delete.
	drop []*metav1.PartialObjectMetadata
	// bind means that the host's machine waits for its addresses.
	bind bool
	// spent means that the operator's annotation has had its effect, if any.
	spent bool
}

func makePlan(host *infrav1.PhysicalHost, claims []metav1.PartialObjectMetadata) *plan {
	p := &plan{record: network.Of(host)}
	record, current := &p.record, p.record.Current(host)
	p.bind = current && !record.Bound
	var wants []network.Want
	if current {
		wants = record.Wants(host.Name)
	}
	wanted := func(claim string) bool {
		return slices.ContainsFunc(wants, func(want network.Want) bool { return want.Claim == claim })
	}
	held := func(claim string) bool {
		return slices.ContainsFunc(record.Addresses, func(held network.Address) bool { return held.Claim == claim })
	}
	claims = slices.DeleteFunc(slices.Clone(claims), func(c metav1.PartialObjectMetadata) bool { return !c.DeletionTimestamp.IsZero() })
	for _, claim := range claims {
		if given, err := netip.ParsePrefix(claim.Annotations[infrav1.ClaimAddressAnnotation]); err == nil && !held(claim.Name) && !wanted(claim.Name) {
			record.Addresses, record.Recovered = append(record.Addresses, network.Address{Claim: claim.Name, Address: given}), true
		}
	}

	vouched := host.Annotations[infrav1.ReleaseAddressesAnnotation] == "true"
	p.spent = vouched && !mustWait(host, *record)
	if p.spent && (current || host.Spec.ConsumerRef == nil) || outOfUse(host, *record) {
		var kept []network.Address
		if current {
			kept = record.Used(host.Name)
		} else {
			record.Settings = network.Settings{}
		}
		p.released = slices.DeleteFunc(record.Addresses, func(held network.Address) bool { return slices.Contains(kept, held) })
		record.Addresses, record.Recovered = kept, false
	}
	for i, claim := range claims {
		if !held(claim.Name) && !wanted(claim.Name) {
			p.drop = append(p.drop, &claims[i])
		}
	}
	if !p.bind {
		record.Wait = nil
	}
	return p
}

// store puts the plan on a host in memory.
func (p *plan) store(host *infrav1.PhysicalHost) {
	p.record.Store(host)
	if p.spent {
		delete(host.Annotations, infrav1.ReleaseAddressesAnnotation)
	}
}

// calledFor reports whether the plan does anything.
func (p *plan) calledFor(host *infrav1.PhysicalHost) bool {
	next := &infrav1.PhysicalHost{ObjectMeta: *host.ObjectMeta.DeepCopy()}
	p.store(next)
	return p.bind || len(p.drop) > 0 || !equality.Semantic.DeepEqual(next.Annotations, host.Annotations)
}

// outOfUse reports whether the server can no longer come up with an address of an earlier
// machine: it is erased and off, or its present machine's OS has replaced all others.
func outOfUse(host *infrav1.PhysicalHost, record network.Record) bool {
	written := installs.Of(host)
	if host.Spec.ConsumerRef != nil {
		return record.Current(host) && record.Bound && !record.Recovered && lifecycle.Provisioned(&host.Status) && written.OnOneDisk()
	}
	erased := written.Outcome != nil && written.Outcome.Reason == infrav1.HostCleanedReason
	return len(written.Installs) == 0 && (erased || !record.Recovered) && ownership.JobOf(host) == nil && seenOff(host)
}

// seenOff goes by a status that has taken in the release, from a BMC that answers as the right server.
func seenOff(host *infrav1.PhysicalHost) bool {
	connection := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition)
	return connection != nil && connection.Status == metav1.ConditionTrue && connection.ObservedGeneration == host.Generation &&
		lifecycle.Claimable(&host.Status) && host.Status.ObservedPowerState == "Off" && ownership.Owed(host) == nil &&
		meta.FindStatusCondition(host.Status.Conditions, infrav1.ServerIdentifiedCondition) == nil
}

// mustWait reports whether an operator's release has to wait: for a run that may have booted
// with the addresses, or for a new machine to say which of them it takes over.
func mustWait(host *infrav1.PhysicalHost, record network.Record) bool {
	if host.Spec.ConsumerRef == nil {
		return ownership.JobOf(host).Running()
	}
	return !lifecycle.HasBooted(&host.Status) && !record.Current(host)
}
