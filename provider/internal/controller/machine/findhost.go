package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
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
			return requeue(racePoll)
		}
		if !ownership.Holds(p.machine, host) {
			// The machine is a copy of the one that made the claim, and takes its place.
			if err := p.Hosts.Edit(ctx, host, func() { host.Spec.ConsumerRef.UID = p.machine.UID }); err != nil {
				return err
			}
		}
		p.host = host
		if p.whyRefused() != "" {
			return p.ensureFinalizer(ctx)
		}
		return p.keepPin(ctx)
	}
	return nil
}

// possibleHosts names the hosts that the machine may hold, the likeliest first.
func (p *pass) possibleHosts(ctx context.Context) ([]string, error) {
	var claimed infrav1.PhysicalHostList
	if err := p.lookUp(ctx, &claimed, p.machine.Namespace, ownership.HostsByConsumer, p.machine.Name); err != nil {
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

// heldHost returns the named host if its claim is the machine's, or nil.
func (p *pass) heldHost(ctx context.Context, reader client.Reader, name string) (*infrav1.PhysicalHost, error) {
	host := &infrav1.PhysicalHost{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: p.machine.Namespace, Name: name}, host)
	if err != nil || !ownership.Holds(p.machine, host) && !ownership.Resumes(p.machine, host) {
		return nil, client.IgnoreNotFound(err)
	}
	return host, nil
}

// failIfHostLost ends a machine whose host was deleted or freed by hand during its
// run. That server goes on, and may have the bootstrap data, so no second one gets them.
func (p *pass) failIfHostLost(context.Context) error {
	if p.host != nil || p.status.Phase != infrav1.PhaseInspecting && p.status.Phase != infrav1.PhaseProvisioning {
		return nil
	}
	message := fmt.Sprintf("Host %s was deleted, or its spec.consumerRef changed, in the middle of the run. "+
		"Its server may still be running, and may have this machine's bootstrap data. Power it off by hand",
		p.machine.Annotations[infrav1.ClaimedHostAnnotation])
	p.notAssociated(infrav1.PhysicalHostNotFoundReason, message)
	return p.fail(infrav1.PhysicalHostNotFoundReason, "%s", message)
}

// awaitRestoredHost holds back the copy of a machine whose host has yet to be moved
// or restored. With no status, nothing says that its run had not begun.
func (p *pass) awaitRestoredHost(ctx context.Context) error {
	name, pin := p.machine.Annotations[infrav1.ClaimedHostAnnotation], ownership.StoredPin(p.machine)
	if p.host != nil || pin == nil || pin.Machine == p.machine.UID || name == "" || strings.ContainsAny(name, "/%") {
		return nil
	}
	host := &infrav1.PhysicalHost{}
	err := p.live.Get(ctx, client.ObjectKey{Namespace: p.machine.Namespace, Name: name}, host)
	if err == nil && ownership.Resumes(p.machine, host) {
		return requeue(racePoll) // It has just arrived.
	}
	if !apierrors.IsNotFound(err) {
		return err
	}
	p.status.Phase = infrav1.PhasePending
	p.notAssociated(infrav1.PhysicalHostNotFoundReason, fmt.Sprintf("The machine was moved or restored without its host %s, "+
		"whose server may have its bootstrap data. Restore that host too, or delete the Machine", name))
	return requeue(poll)
}

// checkClaim stops at a claim that claimNew would not have made: one that was
// written by hand, restored from a backup, or made before the host's own machine was.
func (p *pass) checkClaim(ctx context.Context) error {
	reason, err := p.otherNode(ctx, p.host)
	why := cmp.Or(reason, run.NameTooLong(p.host), p.whyRefused())
	if why == "" || err != nil {
		return err
	}
	p.notAssociated(infrav1.PhysicalHostAssociationFailedReason, fmt.Sprintf("Host %s %s. Correct or remove its spec.consumerRef", p.host.Name, why))
	return requeue(poll)
}

// whyRefused says why the machine does not take up a claim that somebody else has written for it.
// One that it has noted is its own, whatever has become of the host since.
func (p *pass) whyRefused() string {
	switch {
	case p.machine.Annotations[infrav1.ClaimedHostAnnotation] == p.host.Name, p.machine.Spec.ProviderID != "", lifecycle.HasBooted(&p.host.Status):
		return ""
	case p.host.Spec.Maintenance:
		return run.InMaintenance
	}
	return placement.ReservationOf(p.host).Bars(p.host, p.cluster, placement.GroupOf(p.owner))
}

// otherNode returns a reason if the provider ID of another machine names the host. One
// that was deleted and applied again has lost its claim, but not that node.
func (p *pass) otherNode(ctx context.Context, host *infrav1.PhysicalHost) (string, error) {
	var machines infrav1.Beskar7MachineList
	err := p.lookUp(ctx, &machines, host.Namespace, machinesByProviderID, wire.ProviderID(host.Namespace, host.Name))
	for i := range machines.Items {
		if name := machines.Items[i].Name; name != p.machine.Name {
			return "still runs the node of machine " + name, nil
		}
	}
	return "", err
}
