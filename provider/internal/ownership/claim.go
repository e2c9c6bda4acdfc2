package ownership

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// Holder returns the machine that holds the host, or nil.
func Holder(ctx context.Context, reader client.Reader, host *infrav1.PhysicalHost) (*infrav1.Beskar7Machine, error) {
	if host.ConsumerName() == "" {
		return nil, nil
	}
	machine := &infrav1.Beskar7Machine{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: host.ConsumerName()}, machine)
	if err != nil || !Holds(machine, host) {
		return nil, client.IgnoreNotFound(err)
	}
	return machine, nil
}

// Holds reports whether the host's claim is this very machine's, and not that of
// another of its name. A move and a restore change UIDs, so a machine that has
// its node on the host holds it too.
func Holds(machine *infrav1.Beskar7Machine, host *infrav1.PhysicalHost) bool {
	if host.ConsumerName() != machine.Name || host.Namespace != machine.Namespace {
		return false
	}
	// The status speaks for a provider ID that kubectl replace has wiped.
	if RunsOn(machine, host) || machine.Spec.ProviderID == "" && ptr.Deref(machine.Status.Initialization.Provisioned, false) {
		return true
	}
	mine := func(uid types.UID) bool { return uid == "" || uid == machine.UID }
	if !mine(host.Spec.ConsumerRef.UID) {
		return false
	}
	// A claim that is written over by hand does not bring the run of the last one with it.
	pin := StoredPin(host)
	return pin == nil || mine(pin.Machine) || !lifecycle.HasBooted(&host.Status)
}

// Resumes reports whether the machine is a copy, from a move or a backup, of the one
// that claimed the host. With no run to inherit, it may take the claim over.
func Resumes(machine *infrav1.Beskar7Machine, host *infrav1.PhysicalHost) bool {
	if host.ConsumerName() != machine.Name || machine.Annotations[infrav1.ClaimedHostAnnotation] != host.Name ||
		machine.Spec.ProviderID != "" || lifecycle.HasBooted(&host.Status) {
		return false
	}
	pin := StoredPin(machine)
	return pin == nil || pin.Machine == host.Spec.ConsumerRef.UID
}

// RunsOn reports whether the machine's provider ID names the host.
func RunsOn(machine *infrav1.Beskar7Machine, host *infrav1.PhysicalHost) bool {
	return machine.Spec.ProviderID == wire.ProviderID(host.Namespace, host.Name)
}
