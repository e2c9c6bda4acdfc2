package invariant

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/internal/journal"
)

// stage is a state, with the two kinds of Error told apart.
type stage string

const (
	fresh      stage = "new"
	available        = stage(infrav1.StateAvailable)
	inUse            = stage(infrav1.StateInUse)
	inspecting       = stage(infrav1.StateInspecting)
	deploying        = stage(infrav1.StateDeploying)
	ready            = stage(infrav1.StateReady)
	bmcError   stage = "Error (of the BMC)"
	runFailure stage = "Error (of the run)"
)

// next lists where each stage may lead. A host may also be adopted.
var next = map[stage][]stage{
	fresh:      {available, inUse, bmcError},
	available:  {inUse, bmcError},
	inUse:      {available, inspecting, bmcError},
	inspecting: {available, deploying, runFailure},
	deploying:  {available, ready, runFailure},
	ready:      {available},
	bmcError:   {available, inUse},
	runFailure: {available},
}

// adoptable stages lead straight to Ready if the consumer is provisioned on the host.
var adoptable = []stage{fresh, inUse, bmcError}

func stageOf(status infrav1.PhysicalHostStatus) stage {
	switch message := status.ErrorMessage; {
	case status.State != infrav1.StateError:
		return cmp.Or(stage(status.State), fresh)
	case message == infrav1.InspectionTimedOutMessage, strings.HasPrefix(message, infrav1.DeployFailurePrefix):
		return runFailure
	}
	return bmcError
}

type host struct {
	stage    stage
	consumer string
}

// machine is one that is not being deleted.
type machine struct{ providerID string }

// Host takes a host's new version. After a gap, versions may have been missed.
func (c *Checker) Host(object *infrav1.PhysicalHost, afterGap bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, now := object.Name, host{stage: stageOf(object.Status)}
	if object.Spec.ConsumerRef != nil {
		now.consumer = object.Spec.ConsumerRef.Name
	}
	was, known := c.hosts[name]
	c.hosts[name] = now
	if !known || afterGap {
		return
	}
	if was.consumer != "" && now.consumer != "" && was.consumer != now.consumer {
		c.violate(OneConsumer, name, "%s took %s while %s held it", now.consumer, name, was.consumer)
	}
	adopted := now.stage == ready && slices.Contains(adoptable, was.stage) &&
		c.machines[now.consumer].providerID == wire.ProviderID(object.Namespace, name)
	switch {
	case now.stage == was.stage, adopted:
	case !slices.Contains(next[was.stage], now.stage):
		c.violate(LegalTransitions, name, "%s went from %s to %s", name, was.stage, now.stage)
	case now.stage == available && now.consumer != "":
		c.violate(LegalTransitions, name, "%s became Available while %s held it", name, now.consumer)
	case now.stage != available && now.stage != bmcError && now.consumer == "":
		c.violate(LegalTransitions, name, "%s became %s with no consumer", name, now.stage)
	}
}

// HostGone forgets a host.
func (c *Checker) HostGone(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.hosts, name)
}

// Machine takes a machine's new version, or with gone its last.
func (c *Checker) Machine(object *infrav1.Beskar7Machine, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := object.Spec.ProviderID
	if gone || !object.DeletionTimestamp.IsZero() {
		delete(c.machines, object.Name)
		return
	}
	if id != "" && id != c.machines[object.Name].providerID {
		for other, machine := range c.machines {
			if machine.providerID == id {
				c.violate(OneConsumer, id[strings.LastIndex(id, "/")+1:], "both %s and %s are provisioned on %s", other, object.Name, id)
			}
		}
	}
	c.machines[object.Name] = machine{providerID: id}
}

// InspectorPrefix starts each of the inspector's lines on a console, and
// InspectorStart ends the first.
const (
	InspectorPrefix = "inspector: "
	InspectorStart  = "loading drivers"
)

// StartsInspector reports whether an event is the first sign of an inspector.
func StartsInspector(event journal.Event) bool {
	return event.Kind == journal.Console && strings.HasPrefix(event.Text, InspectorPrefix) && strings.HasSuffix(event.Text, InspectorStart)
}

// Event takes what a BMC, the image server or a console has seen. A reboot alone
// is no violation: an OS may restart, and so does the inspector when it is done.
func (c *Checker) Event(event journal.Event) {
	var harm string
	switch {
	case event.Kind == journal.BMC && event.Value == http.MethodPost && strings.Contains(event.Text, "/ComputerSystem.Reset"):
		harm = "its BMC was asked for a reset"
	case event.Kind == journal.Download && (event.Value == journal.Started || event.Value == journal.Resumed):
		harm = "it downloaded an OS image"
	case StartsInspector(event):
		harm = "it booted the inspector"
	default:
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, machine := range c.machines {
		// Either sign will do, so that a host whose status or claim was lost stays guarded.
		if host := c.hosts[event.Host]; (host.stage == ready && host.consumer == name) || strings.HasSuffix(machine.providerID, "/"+event.Host) {
			c.violate(LeftAlone, event.Host, "%s is provisioned for %s, and %s", event.Host, name, harm)
		}
	}
}
