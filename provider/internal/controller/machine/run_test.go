package machine

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

type hostStatus = infrav1.PhysicalHostStatus

func TestWhatEachStateOfTheHostCallsFor(t *testing.T) {
	const (
		notReady = infrav1.PhysicalHostNotReadyReason
		failed   = infrav1.PhaseFailed
	)
	inspecting := func(since time.Duration, phase infrav1.InspectionPhase, power string) hostStatus {
		return hostStatus{
			State: infrav1.StateInspecting, InspectionTimestamp: ago(since), InspectionPhase: phase, ObservedPowerState: power,
			// That of an earlier run, unless the phase is Complete.
			InspectionReport: &infrav1.InspectionReport{Timestamp: metav1.Now()},
		}
	}
	deploying := func(since time.Duration) hostStatus {
		return hostStatus{State: infrav1.StateDeploying, DeployingTimestamp: ago(since)}
	}
	bmcDown := func(status hostStatus) hostStatus {
		status.Conditions = []metav1.Condition{{Type: infrav1.RedfishConnectionReadyCondition, Status: metav1.ConditionFalse}}
		return status
	}
	inError := func(message string) hostStatus { return hostStatus{State: infrav1.StateError, ErrorMessage: message} }

	for name, tc := range map[string]struct {
		host                     hostStatus
		phase                    infrav1.MachinePhase
		reason, command, request string
	}{
		"not probed":             {hostStatus{}, infrav1.PhasePending, notReady, "", ""},
		"still Available":        {hostStatus{State: infrav1.StateAvailable}, infrav1.PhasePending, notReady, "", ""},
		"InUse":                  {hostStatus{State: infrav1.StateInUse}, infrav1.PhasePending, notReady, "boot", ""},
		"in a BMC error":         {inError("Secret s does not exist"), infrav1.PhasePending, infrav1.WaitingForBMCReason, "", ""},
		"off, but only just":     {inspecting(110*time.Second, "Booting", "Off"), infrav1.PhaseInspecting, notReady, "", ""},
		"off for too long":       {inspecting(130*time.Second, "Booting", "Off"), infrav1.PhaseInspecting, notReady, "restart", ""},
		"on and slow":            {inspecting(9*time.Minute, "Booting", "On"), infrav1.PhaseInspecting, notReady, "", ""},
		"reported":               {inspecting(time.Minute, "Complete", "On"), infrav1.PhaseInspecting, notReady, "", "inspect-complete"},
		"reported, seen late":    {inspecting(time.Hour, "Complete", "On"), infrav1.PhaseInspecting, notReady, "", "inspect-complete"},
		"silent":                 {inspecting(11*time.Minute, "Booting", "On"), failed, infrav1.InspectionTimedOutReason, "", "timeout"},
		"silent, with no BMC":    {bmcDown(inspecting(11*time.Minute, "Booting", "On")), failed, infrav1.InspectionTimedOutReason, "", "timeout"},
		"timed out":              {hostStatus{State: infrav1.StateError, InspectionPhase: infrav1.InspectionPhaseTimeout}, failed, infrav1.InspectionTimedOutReason, "", ""},
		"its inspection failed":  {inspecting(time.Minute, "Failed", "On"), failed, infrav1.InspectionFailedReason, "", ""},
		"deploying":              {deploying(19 * time.Minute), infrav1.PhaseProvisioning, notReady, "", ""},
		"deploying with no BMC":  {bmcDown(deploying(time.Minute)), infrav1.PhaseProvisioning, notReady, "", ""},
		"deploying for too long": {bmcDown(deploying(21 * time.Minute)), failed, infrav1.DeploymentTimedOutReason, "", ""},
		"its deployment failed":  {hostStatus{State: infrav1.StateError, FailureCause: infrav1.CauseHost}, failed, infrav1.DeploymentFailedReason, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t)
			g.setHost(tc.host)
			next := g.pass()
			assert.NotEmpty(t, g.expect(tc.phase, tc.reason))
			assert.Equal(t, tc.reason, conditions.GetReason(g.Machine, infrav1.InfrastructureReadyCondition))
			assert.Equal(t, tc.command, g.asked())
			assert.Equal(t, tc.request, g.request())
			assert.Equal(t, "m", g.Host.ConsumerName())
			if tc.phase == failed {
				assert.Contains(t, g.eventLog(), "Warning "+tc.reason)
			} else {
				assert.Equal(t, 30*time.Second, next)
				assert.Empty(t, g.eventLog(), "the host has the events of a run")
			}
		})
	}
}

func TestATimeoutLosesToASignalThatIsOnItsWay(t *testing.T) {
	for key, status := range map[string]hostStatus{
		infrav1.InspectionResultRefAnnotation: {State: infrav1.StateInspecting, InspectionTimestamp: ago(time.Hour)},
		infrav1.ProvisionedRequestAnnotation:  {State: infrav1.StateDeploying, DeployingTimestamp: ago(time.Hour)},
	} {
		g := newHarness(t)
		g.setHost(status)
		g.Annotate(key, "pending")
		g.pass()
		assert.NotEqual(t, infrav1.PhaseFailed, g.Machine.Status.Phase, key)
	}
}

func TestARequestThatWasDroppedIsWrittenAgain(t *testing.T) {
	g := newHarness(t)
	g.setHost(reported(wire.Report{}))
	g.pass()
	g.Edit(g.Host, func() { g.Host.Annotations = nil })
	g.pass()
	assert.Equal(t, infrav1.RequestInspectComplete, g.request())
}

func TestABMCFaultLeavesThePhaseAsItIs(t *testing.T) {
	g := newHarness(t)
	g.done, g.outcome = true, &redfish.Error{Reason: infrav1.BMCUnreachableReason, Message: "It does not answer"}
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForBMCReason), "It does not answer")

	g.SetState(infrav1.StateInspecting)
	g.pass()
	g.setHost(hostStatus{State: infrav1.StateError, ErrorMessage: "as an older manager left it"})
	g.pass()
	g.expect(infrav1.PhaseInspecting, infrav1.WaitingForBMCReason)
}

func TestAFailedMachineOnlyCutsItsToken(t *testing.T) {
	g := newHarness(t)
	tokenLife := func() time.Duration { return time.Until(g.Credentials().Mirror().ExpiresAt.Time) }
	g.setHost(hostStatus{State: infrav1.StateDeploying, DeployingTimestamp: ago(time.Hour)})
	g.pass()

	g.setHost(hostStatus{State: infrav1.StateError, ErrorMessage: "The BMC does not answer"})
	g.pass()
	assert.Greater(t, tokenLife(), 30*time.Minute, "the host may yet hear that its deployment has ended")

	for _, state := range []infrav1.HostState{infrav1.StateInUse, infrav1.StateReady} {
		g.setHost(hostStatus{State: state})
		g.pass()
		g.expect(infrav1.PhaseFailed, infrav1.DeploymentTimedOutReason)
		assert.Empty(t, g.asked())
		assert.Empty(t, g.Machine.Spec.ProviderID)
		assert.LessOrEqual(t, tokenLife(), 5*time.Minute)
	}
}

func TestAProvisionedMachineTellsClusterAPIWhereItRuns(t *testing.T) {
	g := newHarness(t)
	addresses := []clusterv1.MachineAddress{{Type: clusterv1.MachineInternalIP, Address: "127.0.0.9"}}
	g.Edit(g.Host, func() { g.Host.Labels = map[string]string{infrav1.ZoneLabel: "rack-2"} })
	g.setHost(hostStatus{State: infrav1.StateReady, Addresses: addresses})
	g.pass()
	g.expect(infrav1.PhaseProvisioned, clusterv1.ReadyReason)
	assert.Equal(t, infrav1.ProvisionedReason, conditions.GetReason(g.Machine, infrav1.InfrastructureReadyCondition))
	assert.Equal(t, addresses, g.Machine.Status.Addresses)
	assert.Equal(t, "rack-2", g.Machine.Status.FailureDomain)
	assert.Equal(t, "clear-override", g.asked())
}

func TestAProvisionedMachineNeverFailsBootsOrClaims(t *testing.T) {
	g := newHarness(t)
	g.provision()
	spare := g.addHost("spare", infrav1.StateAvailable)
	g.Delete(g.Data)
	for _, status := range []hostStatus{
		{State: infrav1.StateInUse},
		{State: infrav1.StateError, ErrorMessage: "Secret s does not exist"},
		{State: infrav1.StateError, InspectionPhase: infrav1.InspectionPhaseTimeout},
	} {
		g.setHost(status)
		g.pass()
		g.expect(infrav1.PhaseProvisioned, clusterv1.ReadyReason)
		assert.Empty(t, g.asked())
	}

	g.Delete(g.Host)
	g.pass()
	g.expect(infrav1.PhaseProvisioned, infrav1.PhysicalHostNotFoundReason)
	assert.Equal(t, new(true), g.Machine.Status.Initialization.Provisioned)
	assert.Empty(t, g.consumers()[spare.Name])
}

func TestAMovedMachineWaitsForItsHostToBeAdopted(t *testing.T) {
	g := newHarness(t)
	g.Edit(g.Machine, func() { g.Machine.Spec.ProviderID = "b7://ns/h" })
	g.pass()
	g.expect(infrav1.PhasePending, infrav1.WaitingForHostAdoptionReason)
	assert.Empty(t, g.asked())

	g.SetState(infrav1.StateReady)
	g.pass()
	g.expect(infrav1.PhaseProvisioned, clusterv1.ReadyReason)
	assert.Empty(t, g.asked(), "its boot override was cleared before the move")
}

func TestABootStopsWhenItIsNoLongerWanted(t *testing.T) {
	for name, change := range map[string]func(*harness){
		"the host is released":       func(g *harness) { g.Release() },
		"the host is paused":         func(g *harness) { g.Annotate(clusterv1.PausedAnnotation, "") },
		"the host is deleted":        func(g *harness) { g.Delete(g.Host) },
		"the host is being booted":   func(g *harness) { g.Annotate(infrav1.InspectionRequestAnnotation, infrav1.RequestInspect) },
		"the host has been adopted":  func(g *harness) { g.SetState(infrav1.StateReady) },
		"the machine is deleted":     func(g *harness) { g.Delete(g.Machine) },
		"the machine is provisioned": func(g *harness) { g.Edit(g.Machine, func() { g.Machine.Spec.ProviderID = "b7://ns/h" }) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t)
			g.pass()
			require.NoError(t, g.commands[0].Allowed(t.Context()))
			change(g)
			assert.ErrorIs(t, g.commands[0].Allowed(t.Context()), errObsolete)
		})
	}
}

func TestACommandThatKubernetesStopsIsTriedLessAndLessOften(t *testing.T) {
	g := newHarness(t)
	var waits []time.Duration
	for range 12 {
		// The pass that starts a command has no error, which resets the queue's own back-off.
		g.done, g.outcome = false, nil
		g.pass()
		g.done, g.outcome = true, errors.New("exceeded quota")
		waits = append(waits, g.pass())
	}
	assert.IsIncreasing(t, waits[:8])
	assert.Equal(t, 30*time.Second, waits[11])
	assert.Regexp(t, "Warning CommandStopped .*exceeded quota", g.eventLog())

	g.outcome = nil
	g.pass()
	g.outcome = errors.New("etcd is down")
	assert.Equal(t, waits[0], g.pass(), "a success starts the count again")
}

func TestAMachineThatLostItsProviderIDClaimsNothing(t *testing.T) {
	g := newHarness(t)
	g.provision()
	// kubectl replace drops what the controller wrote, but for the status.
	replace := func() { g.Edit(g.Machine, func() { g.Machine.Spec.ProviderID, g.Machine.Annotations = "", nil }) }
	replace()
	g.pass()
	assert.Equal(t, "b7://ns/h", g.Machine.Spec.ProviderID)
	assert.Empty(t, g.asked(), "its boot override has been cleared once")

	replace()
	g.free()
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhaseProvisioned, infrav1.PhysicalHostNotFoundReason), "spec.providerID")
	assert.Nil(t, g.Host.Spec.ConsumerRef)

	g.Edit(g.Host, func() { fixture.Claim(g.Host, g.Machine) })
	g.SetState(infrav1.StateInUse)
	g.pass()
	assert.Empty(t, g.asked())
	assert.Equal(t, "b7://ns/h", g.Machine.Spec.ProviderID)
}

func TestADeploymentThatEndedInTimeDoesNotLoseToALaggingCache(t *testing.T) {
	g := newHarness(t)
	g.setHost(hostStatus{State: infrav1.StateDeploying, DeployingTimestamp: ago(time.Hour)})
	g.EditStatus(g.Host, func() {
		g.Host.Status.Bootstrap = &infrav1.BootstrapStatus{URL: wire.RouteBootstrap.URL(g.r.Scripts.API, "ns", "h")}
	})
	g.staleHosts = []client.Object{g.Host.DeepCopy()}
	g.SetState(infrav1.StateReady)
	g.pass()
	g.expect(infrav1.PhaseProvisioning, infrav1.PhysicalHostNotReadyReason)
}

func TestAWrittenDiskNeedsNoBootstrapSecret(t *testing.T) {
	g := newHarness(t)
	g.SetState(infrav1.StateReady)
	g.Delete(g.Data)
	g.pass()
	g.expect(infrav1.PhaseProvisioned, clusterv1.ReadyReason)
}
