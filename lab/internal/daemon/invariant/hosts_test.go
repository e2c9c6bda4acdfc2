package invariant

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

const (
	onHost = "b7://default/host-1"
	// Stages that only these tests tell apart.
	timedOut     stage = "timed out"
	storedDeploy stage = "a BMC error in a deployment"
)

func hostIn(s stage, consumer string) *infrav1.PhysicalHost {
	host := &infrav1.PhysicalHost{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "host-1"}}
	if consumer != "" {
		host.Spec.ConsumerRef = &corev1.ObjectReference{Name: consumer}
	}
	var special bool
	host.Status, special = map[stage]infrav1.PhysicalHostStatus{
		fresh:          {},
		bmcError:       {State: infrav1.StateError, ErrorMessage: "The BMC is unreachable"},
		storedDeploy:   {State: infrav1.StateError, ErrorMessage: "The BMC is unreachable", DeployingTimestamp: new(metav1.Now())},
		runFailure:     {State: infrav1.StateError, FailureCause: infrav1.CauseImage},
		cleanFailure:   {State: infrav1.StateError, Conditions: []metav1.Condition{{Type: infrav1.HostCleanedCondition, Reason: infrav1.CleaningFailedReason}}},
		freeInspecting: {State: infrav1.StateInspecting, Inspection: infrav1.InspectionStatus{StartedAt: new(metav1.Now())}},
		timedOut:       {State: infrav1.StateError, InspectionPhase: infrav1.InspectionPhaseTimeout},
	}[s]
	if !special {
		host.Status.State = infrav1.HostState(s)
	}
	return host
}

// held takes host-1 through some stages.
func held(consumer string, stages ...stage) step {
	return func(c *Checker) {
		for _, s := range stages {
			c.Host(hostIn(s, consumer), false)
		}
	}
}

func free(stages ...stage) step { return held("", stages...) }

func afterGap(consumer string, s stage) step {
	return func(c *Checker) { c.Host(hostIn(s, consumer), true) }
}

func hostGone(c *Checker) { c.HostGone("host-1") }

func machineWith(name, providerID string, annotations ...string) *infrav1.Beskar7Machine {
	machine := &infrav1.Beskar7Machine{ObjectMeta: metav1.ObjectMeta{Name: name}}
	machine.Spec.ProviderID = providerID
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, key, "true")
	}
	return machine
}

func lives(name, providerID string, annotations ...string) step {
	return func(c *Checker) { c.Machine(machineWith(name, providerID, annotations...), false) }
}

func deleting(name, providerID string, annotations ...string) step {
	machine := machineWith(name, providerID, annotations...)
	machine.DeletionTimestamp = new(metav1.Now())
	return func(c *Checker) { c.Machine(machine, false) }
}

func gone(name string) step { return func(c *Checker) { c.Machine(machineWith(name, ""), true) } }

func saw(kind journal.Kind, value, text string) step {
	return func(c *Checker) { c.Event(journal.Event{Kind: kind, Host: "host-1", Value: value, Text: text}) }
}

var (
	reset     = saw(journal.BMC, "POST", "POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset 204")
	inspector = saw(journal.Console, "", "inspector: [0.4s] loading drivers")
	download  = saw(journal.Download, journal.Started, "")
)

// provision and release are in the order of the provider's writes.
func provision(name string) step {
	return all(lives(name, ""), free(available), held(name, available, inUse), reset, held(name, inspecting), inspector,
		held(name, deploying), download, held(name, ready), saw(journal.Power, journal.Reboot, ""), lives(name, onHost))
}

func release(name string) step {
	return all(deleting(name, onHost), reset, free(ready), gone(name), free(available))
}

func TestLegalBehaviourIsNoViolation(t *testing.T) {
	runCases(t, "", "", map[string]testCase{
		"two whole cycles":            silent(free(fresh), provision("a"), release("a"), provision("b"), release("b")),
		"a name that is used again":   silent(provision("a"), release("a"), provision("a")),
		"a release with the BMC down": silent(provision("a"), release("a"), free(bmcError, available)),
		"a release before the boot":   silent(free(available), held("a", available, inUse), free(inUse, available)),
		"a release before InUse":      silent(free(available), held("a", available), free(available), held("b", available, inUse)),
		"a release in a BMC error":    silent(held("a", inUse, bmcError), free(bmcError, available)),
		"a BMC down before the boot":  silent(held("a", inUse, bmcError, inUse, inspecting)),
		"an inspection that ran out":  silent(held("a", inspecting, timedOut), free(timedOut, available)),
		"a deployment that failed":    silent(held("a", deploying, runFailure), free(runFailure, available)),
		"a stored deployment ends":    silent(lives("a", ""), held("a", storedDeploy, ready)),
		"a stored deployment fails":   silent(held("a", storedDeploy, runFailure)),

		"adoption after a move":           silent(lives("a", onHost), held("a", fresh, ready)),
		"adoption of a host in use":       silent(held("a", fresh, inUse), lives("a", onHost), held("a", ready)),
		"adoption with the BMC down":      silent(held("a", fresh, bmcError), lives("a", onHost), held("a", ready)),
		"adoption, the machine seen late": silent(held("a", fresh, ready), lives("a", onHost), release("a")),
		"adoption by a deleted machine":   silent(deleting("a", onHost), held("a", fresh, ready)),
		"a host that is registered again": silent(provision("a"), hostGone, held("a", fresh, ready)),
		"a gap in the watch":              silent(held("a", inUse), afterGap("b", ready)),

		"the reset of a release":             silent(provision("a"), deleting("a", onHost), reset),
		"a release that is seen late":        silent(rack{released: "a"}.set, provision("a"), reset),
		"a reset after the machine has gone": silent(provision("a"), gone("a"), reset),
		"a successor to a machine that lags": silent(provision("a"), deleting("a", onHost), free(ready), provision("b"), deleting("a", onHost)),
		"a predecessor that is seen late":    silent(lives("b", onHost), deleting("a", onHost)),
		"machines that have no host":         silent(lives("a", ""), lives("b", ""), reset),
		"a machine on another host":          silent(lives("a", "b7://default/big-host-1"), provision("b"), release("b")),
		"a provisioned host at its own work": silent(provision("a"),
			saw(journal.BMC, "PATCH", "PATCH /redfish/v1/Systems/1 204"),
			saw(journal.BMC, "GET", "GET /redfish/v1/Systems/1/Actions/ComputerSystem.Reset 405"),
			saw(journal.BMC, "POST", "POST /redfish/v1/SessionService/Sessions 201"),
			saw(journal.Download, journal.Finished, ""), saw(journal.Netboot, "", ""),
			saw(journal.Console, "", "inspector: rebooting"),
			saw(journal.Console, "", "tiny: user-data: inspector: loading drivers")),
	})
}

func TestEveryStepBetweenTwoStages(t *testing.T) {
	stages := []stage{fresh, available, inUse, inspecting, deploying, ready, bmcError, runFailure, cleaning, cleanFailure, freeInspecting}
	// A row for each stage, and a column for each that follows: y is legal.
	for i, row := range []string{
		"y y y - - - y - y y -",
		"- y y - - - y - y y y",
		"- y y y - - y - y - -",
		"- y - y y - - y y - -",
		"- y - - y y - y y - -",
		"- y - - - y - - y - -",
		"- y y - - - y - y y -",
		"- y - - - - - y y - -",
		"- y y - - - - - y y -",
		"- y y - - - - - y y -",
		"- y y - - - - - y - y",
	} {
		for j, legal := range strings.Fields(row) {
			from, to, consumer := stages[i], stages[j], "a"
			if to == available || j >= slices.Index(stages, cleaning) {
				consumer = ""
			}
			violations := violationsIn(t, lives("a", ""), held(consumer, from, to))
			if legal == "y" {
				assert.Empty(t, violations)
				continue
			}
			assert.True(t, slices.ContainsFunc(violations, func(event journal.Event) bool {
				return event.Value == LegalTransitions && strings.Contains(event.Text, fmt.Sprintf("from %s to %s", from, to))
			}), "from %s to %s gave %v", from, to, violations)
		}
	}
}

func TestLegalTransitionsFires(t *testing.T) {
	const unproven = "host-1 went from InUse to Ready, and a was not provisioned on it"
	runCases(t, LegalTransitions, "host-1", map[string]testCase{
		"a timeout that is forgotten":     fires("host-1 went from Error (of the run) to InUse", held("a", timedOut, inUse)),
		"Available while held":            fires("host-1 became Available while a held it", held("a", ready, available)),
		"Cleaning while held":             fires("host-1 became Cleaning while a held it", held("a", ready, cleaning)),
		"in use by nobody":                fires("host-1 became InUse with no consumer", free(available, inUse)),
		"adopted by nobody":               fires("host-1 went from new to Ready", free(fresh, ready)),
		"adopted in the middle of a run":  fires("host-1 went from Inspecting to Ready", lives("a", onHost), held("a", inspecting, ready)),
		"adopted from another host":       fires(unproven, lives("a", "b7://default/host-2"), held("a", inUse, ready)),
		"adopted by no machine":           fires(unproven, held("a", inUse, ready)),
		"a provider ID that follows":      fires(unproven, lives("a", ""), held("a", inUse, ready), lives("a", onHost)),
		"one that follows, all seen late": fires(unproven, held("a", inUse, ready), lives("a", ""), lives("a", onHost)),
		"the step after a gap":            fires("host-1 went from Ready to Deploying", held("a", inUse), afterGap("a", ready), held("a", deploying)),
	})
}

func TestOneConsumerFires(t *testing.T) {
	runCases(t, OneConsumer, "host-1", map[string]testCase{
		"a claim is taken over": fires("b took host-1 while a held it", held("a", inUse), held("b", inUse, inUse)),
		"two provider IDs":      fires("both a and b are provisioned on "+onHost, lives("a", onHost), lives("b", onHost), lives("b", onHost)),
	})
}

func TestLeftAloneFires(t *testing.T) {
	const start = "host-1 is provisioned for a, and "
	const wasReset = start + "its BMC was asked for a reset"
	runCases(t, LeftAlone, "host-1", map[string]testCase{
		"a reset":                fires(wasReset, provision("a"), reset),
		"a download":             fires(start+"it downloaded an OS image", provision("a"), download),
		"a resumed download":     fires(start+"it downloaded an OS image", provision("a"), saw(journal.Download, journal.Resumed, "")),
		"the inspector":          fires(start+"it booted the inspector", provision("a"), inspector),
		"before the provider ID": fires(wasReset, lives("a", ""), held("a", ready), reset),
		"a lost claim":           fires(wasReset, provision("a"), free(ready, available), reset),
		"a lost host":            fires(wasReset, provision("a"), hostGone, reset),
		"in a move":              fires(wasReset, provision("a"), deleting("a", onHost, infrav1.DeleteForMoveAnnotation), reset),
		"a simulated inspector":  fires(start+"it booted the inspector", provision("a"), saw(journal.Console, "", InspectorPrefix+simhost.InspectorStart)),
	})
}
