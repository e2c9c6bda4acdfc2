package invariant

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// stage is a state, with the kinds of Error and of Inspecting told apart.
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

	cleaning             = stage(infrav1.StateCleaning)
	cleanFailure   stage = "Error (of the erase)"
	freeInspecting stage = "Inspecting (on request)"
)

// next lists where each stage may lead. A host may also be adopted.
var next = map[stage][]stage{
	fresh:      {available, inUse, bmcError, cleaning, cleanFailure},
	available:  {inUse, bmcError, cleaning, cleanFailure, freeInspecting},
	inUse:      {available, inspecting, bmcError, cleaning},
	inspecting: {available, deploying, runFailure, cleaning},
	deploying:  {available, ready, runFailure, cleaning},
	ready:      {available, cleaning},
	bmcError:   {available, inUse, cleaning, cleanFailure},
	runFailure: {available, cleaning},

	cleaning:       {available, inUse, cleanFailure},
	cleanFailure:   {available, inUse, cleaning},
	freeInspecting: {available, inUse, cleaning},
}

// unclaimed are the stages that only a free host enters.
var unclaimed = []stage{available, cleaning, cleanFailure, freeInspecting}

// adoptable stages lead straight to Ready if the consumer is provisioned on the host.
var adoptable = []stage{fresh, inUse, bmcError}

// machineLag is how far the watch of machines may be behind that of hosts.
const machineLag = 5 * time.Second

func stageOf(status infrav1.PhysicalHostStatus) stage {
	switch cleaned := meta.FindStatusCondition(status.Conditions, infrav1.HostCleanedCondition); {
	case status.State == infrav1.StateInspecting && status.Inspection.StartedAt != nil:
		return freeInspecting
	case status.State != infrav1.StateError:
		return cmp.Or(stage(status.State), fresh)
	case cleaned != nil && (cleaned.Reason == infrav1.CleaningFailedReason || cleaned.Reason == infrav1.CleaningTimedOutReason):
		return cleanFailure
	case status.InspectionPhase == infrav1.InspectionPhaseTimeout, status.FailureCause != "":
		return runFailure
	}
	return bmcError
}

type host struct {
	stage    stage
	consumer string
	// deployBegan in a BMC error is what an older manager may have stored.
	deployBegan bool
}

type machine struct {
	uid        types.UID
	providerID string
	// releasing is set once it may switch its host off.
	releasing bool
}

// adoption is a host's step straight to Ready.
type adoption struct {
	host, providerID string
	from             stage
}

// Host takes a host's new version. After a gap, versions may have been missed.
func (c *Checker) Host(object *infrav1.PhysicalHost, afterGap bool) {
	c.checkStep(object, afterGap)
	c.checkDisks(object)
	c.checkDrive(object)
}

func (c *Checker) checkStep(object *infrav1.PhysicalHost, afterGap bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.beforeChange(c.claims.hosts[object.Name])
	c.claims.takeHost(object, c.rack.ServerAt(object.Spec.RedfishConnection.Address))
	name, now := object.Name, host{stage: stageOf(object.Status), deployBegan: object.Status.DeployingTimestamp != nil}
	if object.Spec.ConsumerRef != nil {
		now.consumer = object.Spec.ConsumerRef.Name
	}
	was, known := c.hosts[name]
	c.hosts[name] = now
	if !known && !metav1.HasAnnotation(object.ObjectMeta, infrav1.InstallsAnnotation) {
		c.forgetWrites(name) // It was registered again, and nobody knows what its disks hold.
	}
	if known && afterGap && now.consumer == "" {
		c.claims.erasable[name] = true // A whole claim may have been missed.
	}
	if !known || afterGap {
		return
	}
	if was.consumer != "" && now.consumer != "" && was.consumer != now.consumer {
		c.violate(OneConsumer, name, "%s took %s while %s held it", now.consumer, name, was.consumer)
	}
	switch claimed := now.consumer != ""; {
	case now.stage == was.stage:
	case claimed && was.stage == bmcError && was.deployBegan && (now.stage == ready || now.stage == runFailure):
	case claimed && now.stage == ready && slices.Contains(adoptable, was.stage):
		c.adopt(now.consumer, adoption{host: name, providerID: wire.ProviderID(object.Namespace, name), from: was.stage})
	case !slices.Contains(next[was.stage], now.stage):
		c.violate(LegalTransitions, name, "%s went from %s to %s", name, was.stage, now.stage)
	case slices.Contains(unclaimed, now.stage) && claimed:
		c.violate(LegalTransitions, name, "%s became %s while %s held it", name, now.stage, now.consumer)
	case !slices.Contains(unclaimed, now.stage) && now.stage != bmcError && !claimed:
		c.violate(LegalTransitions, name, "%s became %s with no consumer", name, now.stage)
	}
}

// adopt checks against the machine as it is known, or else as it is first seen. A later
// version proves nothing: a machine takes its provider ID from any Ready host.
func (c *Checker) adopt(consumer string, a adoption) {
	c.adoptions[consumer] = a
	if _, known := c.machines[consumer]; known {
		c.checkAdoption(consumer)
		return
	}
	time.AfterFunc(machineLag, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.checkAdoption(consumer)
	})
}

func (c *Checker) checkAdoption(consumer string) {
	if a, waits := c.adoptions[consumer]; waits && c.machines[consumer].providerID != a.providerID {
		c.violate(LegalTransitions, a.host, "%s went from %s to Ready, and %s was not provisioned on it", a.host, a.from, consumer)
	}
	delete(c.adoptions, consumer)
}

// HostGone forgets a host.
func (c *Checker) HostGone(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.hosts, name)
	c.beforeChange(c.claims.hosts[name])
	delete(c.claims.hosts, name)
}

// Releasing reports whether a machine may switch its host off. In a move it may
// not: the host lives on under a copy of it.
func Releasing(object *infrav1.Beskar7Machine) bool {
	return !object.DeletionTimestamp.IsZero() && !metav1.HasAnnotation(object.ObjectMeta, infrav1.DeleteForMoveAnnotation)
}

// Machine takes a machine's new version, or with gone its last.
func (c *Checker) Machine(object *infrav1.Beskar7Machine, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trackMachine(object, gone)
	if gone {
		delete(c.machines, object.Name)
		return
	}
	id, releasing := object.Spec.ProviderID, Releasing(object)
	if id != "" && id != c.machines[object.Name].providerID && !releasing {
		for other, machine := range c.machines {
			if machine.providerID == id && !machine.releasing {
				c.violate(OneConsumer, id[strings.LastIndex(id, "/")+1:], "both %s and %s are provisioned on %s", other, object.Name, id)
			}
		}
	}
	c.machines[object.Name] = machine{uid: object.UID, providerID: id, releasing: releasing}
	c.checkAdoption(object.Name)
}

// InspectorPrefix starts each of the inspector's lines on a console, and
// InspectorStart ends the first.
const (
	InspectorPrefix = "inspector: "
	InspectorStart  = "loading drivers"
)

// StartsInspector reports whether an event is the first sign of an inspector.
func StartsInspector(event journal.Event) bool {
	return event.Kind == journal.Console && strings.HasPrefix(event.Text, InspectorPrefix) &&
		(strings.HasSuffix(event.Text, InspectorStart) || strings.HasSuffix(event.Text, simhost.InspectorStart))
}

// Event takes what a BMC, the image server or a console has seen. A reboot alone
// is no violation: an OS may restart, and so does the inspector when it is done.
func (c *Checker) Event(event journal.Event) {
	var harm string
	switch {
	case event.Kind == journal.Power:
		c.trackPower(event)
		return
	case event.Kind == journal.Run && event.Value == journal.Provisioning:
		c.trackDeploy(event.Host)
		return
	case event.Kind == journal.Erase && event.Value == journal.Started:
		c.checkErase(event.Host)
		return
	case isReset(event) && c.isAskedFor(event):
		return
	case isReset(event):
		harm = "its BMC was asked for a reset"
	case event.Kind == journal.Download && (event.Value == journal.Started || event.Value == journal.Resumed):
		harm = "it downloaded an OS image"
	case StartsInspector(event):
		harm = "it booted the inspector"
	default:
		return
	}
	for name, uid := range c.provisionedMachines(event.Host) {
		if !c.rack.IsReleased(name, uid) {
			c.mu.Lock()
			c.violate(LeftAlone, event.Host, "%s is provisioned for %s, and %s", event.Host, name, harm)
			c.mu.Unlock()
		}
	}
}

// provisionedMachines returns the machines whose OS a host runs, as far as the checker has been told.
func (c *Checker) provisionedMachines(hostName string) map[string]types.UID {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, host, suffix := map[string]types.UID{}, c.hosts[hostName], "/"+hostName
	for name, machine := range c.machines {
		// Either sign will do, so that a host whose status or claim was lost stays guarded.
		if !machine.releasing && (host.stage == ready && host.consumer == name || strings.HasSuffix(machine.providerID, suffix)) {
			found[name] = machine.uid
		}
	}
	return found
}
