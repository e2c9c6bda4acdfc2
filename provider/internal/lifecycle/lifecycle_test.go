package lifecycle

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
)

// An event changes the input of the next pass. Signals last for one pass.
type event func(*Input)

var (
	up   event = func(in *Input) { in.BMC = &redfish.Observation{System: redfish.System{PowerState: "On"}} }
	down event = func(in *Input) {
		in.BMC = &redfish.Observation{Err: &redfish.Error{Reason: infrav1.BMCUnreachableReason, Message: "no answer"}}
	}
	unprobed  event = func(in *Input) { in.BMC = nil }
	claim     event = func(in *Input) { in.Claimed = true }
	release   event = func(in *Input) { in.Claimed, in.ConsumerProvisioned = false, false }
	moved     event = func(in *Input) { in.Claimed, in.ConsumerProvisioned = true, true }
	inspect         = request(infrav1.RequestInspect)
	validated       = request(infrav1.RequestInspectComplete)
	timeout         = request(infrav1.RequestTimeout)
	report          = reportOf("127.0.0.9/8")
	written   event = func(in *Input) { in.Signals.Provisioned = true }
	broke     event = func(in *Input) { in.Signals.Failure = infrav1.DeployFailurePrefix + "bad digest" }
)

func request(value string) event { return func(in *Input) { in.Signals.Request = value } }

func reportOf(ips ...string) event {
	return func(in *Input) {
		in.Signals.Report = &infrav1.InspectionReport{Report: wire.Report{NICs: []wire.NIC{{IPAddresses: ips}}}}
	}
}

func together(events ...event) event {
	return func(in *Input) {
		for _, e := range events {
			e(in)
		}
	}
}

// after returns the status after the events, each followed by passes until the
// host has settled. Signals are held or removed as the reconciler does it.
func after(t *testing.T, events ...event) infrav1.PhysicalHostStatus {
	t.Helper()
	in := Input{Now: time.Unix(1e9, 0)}
	for _, e := range events {
		e(&in)
		for passes, settled := 0, false; !settled; passes++ {
			require.Less(t, passes, len(states), "the host goes round in circles")
			out := Next(in)
			in.Status, in.Now, settled = out.Status, in.Now.Add(time.Second), out.Cause == ""
			if again := Next(in); again.Cause == "" {
				assert.Equal(t, out.Status, again.Status, "a signal that is repeated after a crash changes nothing")
			}
			in.Signals.Request, in.Signals.Report = "", nil
			if !out.HoldOutcome {
				in.Signals = Signals{}
			}
		}
	}
	return in.Status
}

// ways leads to each stage.
var ways = map[stage][]event{
	unknown:    nil,
	available:  {up},
	inUse:      {up, claim},
	inspecting: {up, claim, inspect},
	deploying:  {up, claim, inspect, report, validated},
	ready:      {up, claim, inspect, report, validated, written},
	bmcError:   {up, claim, down},
	runFailure: {up, claim, inspect, timeout},
}

func TestEveryEventInEveryStage(t *testing.T) {
	for name, tc := range map[string]struct {
		event event
		// moves lists the stages that the event changes. The rest must stay.
		moves map[stage]stage
	}{
		"BMC up":           {up, map[stage]stage{unknown: available, bmcError: inUse}},
		"BMC down":         {down, map[stage]stage{unknown: bmcError, available: bmcError, inUse: bmcError}},
		"restart":          {unprobed, nil},
		"claim":            {claim, map[stage]stage{available: inUse}},
		"move":             {moved, map[stage]stage{unknown: ready, available: ready, inUse: ready, bmcError: ready}},
		"inspect":          {inspect, map[stage]stage{inUse: inspecting}},
		"report":           {report, nil},
		"validated":        {validated, map[stage]stage{inspecting: deploying}},
		"timeout":          {timeout, map[stage]stage{inspecting: runFailure}},
		"unknown request":  {request("reboot"), nil},
		"provisioned":      {written, map[stage]stage{deploying: ready}},
		"provision failed": {broke, map[stage]stage{deploying: runFailure}},
		"both outcomes":    {together(written, broke), map[stage]stage{deploying: runFailure}},
		"release": {release, map[stage]stage{
			inUse: available, inspecting: available, deploying: available, ready: available, runFailure: available,
		}},
		"release with the BMC down": {together(release, down), map[stage]stage{
			unknown: bmcError, available: bmcError, inUse: bmcError, inspecting: bmcError, deploying: bmcError, ready: bmcError, runFailure: bmcError,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			for from, way := range ways {
				want, changes := tc.moves[from]
				if !changes {
					want = from
				}
				status := after(t, append(way[:len(way):len(way)], tc.event)...)
				assert.Equal(t, want, stageOf(&status), "from %q: got %+v", states[from], status)
				assert.Equal(t, want&(unknown|bmcError|runFailure) == 0, status.Ready)
				assert.Equal(t, want&(bmcError|runFailure) != 0, status.ErrorMessage != "")
			}
		})
	}
}

func TestOutcomesOutOfOrder(t *testing.T) {
	deployedInError := func(in *Input) { in.Status.State, in.Status.ErrorMessage = infrav1.StateError, "no answer" }
	for name, tc := range map[string]struct {
		events []event
		want   stage
	}{
		"early success is held":            {[]event{inspect, report, written, validated}, ready},
		"early failure is held":            {[]event{inspect, together(report, broke), validated}, runFailure},
		"held from before the request":     {[]event{report, broke, down, up, inspect, validated}, runFailure},
		"before the report it is dropped":  {[]event{inspect, written, report, validated}, deploying},
		"a release drops it":               {[]event{inspect, report, written, release, claim, inspect, report, validated}, deploying},
		"stored BMC error, then success":   {[]event{inspect, report, validated, together(down, deployedInError), written}, ready},
		"stored BMC error, then a failure": {[]event{inspect, report, validated, together(down, deployedInError), broke}, runFailure},
	} {
		status := after(t, append([]event{up, claim}, tc.events...)...)
		assert.Equal(t, tc.want, stageOf(&status), name)
	}
}

func TestWhatARunRecordsAndAReleaseClears(t *testing.T) {
	reason := func(status infrav1.PhysicalHostStatus, conditionType string) string {
		return meta.FindStatusCondition(status.Conditions, conditionType).Reason
	}
	assert.Equal(t, infrav1.InspectionPhaseBooting, after(t, ways[inspecting]...).InspectionPhase)
	assert.Equal(t, infrav1.InspectionPhaseComplete, after(t, up, claim, report, inspect).InspectionPhase)
	assert.Equal(t, infrav1.InspectionPhaseTimeout, after(t, up, claim, inspect, timeout, report).InspectionPhase)

	run := together(ways[inUse]...)
	failed := after(t, run, inspect, report, validated, broke, down)
	assert.Equal(t, infrav1.DeployFailurePrefix+"bad digest", failed.ErrorMessage)
	assert.True(t, failed.InspectionTimestamp.Before(failed.DeployingTimestamp))
	assert.Equal(t, infrav1.HostInspectedReason, reason(failed, infrav1.HostInspectedCondition))
	assert.Equal(t, infrav1.HostClaimedReason, reason(failed, infrav1.HostAvailableCondition))

	released := after(t, run, inspect, report, validated, broke, down, release)
	assert.Equal(t, "no answer", released.ErrorMessage)
	assert.Empty(t, released.InspectionPhase)
	assert.Nil(t, released.InspectionTimestamp)
	assert.Nil(t, released.DeployingTimestamp)
	assert.NotNil(t, released.InspectionReport)
	assert.Equal(t, infrav1.HostReleasedReason, reason(released, infrav1.HostInspectedCondition))
	assert.Equal(t, infrav1.HostAvailableReason, reason(released, infrav1.HostAvailableCondition))
	assert.Len(t, released.Conditions, 3)
}

func TestAddressesComeFromTheBMCOrElseTheReport(t *testing.T) {
	listed := func(in *Input) {
		in.BMC = &redfish.Observation{System: redfish.System{
			Details: infrav1.HardwareDetails{MACAddresses: []string{"52:54:00:00:00:01"}},
			IPs:     []netip.Addr{netip.IPv4Unspecified(), netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1")},
		}}
	}
	withheld := func(in *Input) { in.BMC = &redfish.Observation{System: redfish.System{NICsUnknown: true}} }

	status := after(t, listed, claim, report, withheld)
	assert.Equal(t, []clusterv1.MachineAddress{
		{Type: clusterv1.MachineExternalIP, Address: "192.0.2.1"}, {Type: clusterv1.MachineInternalIP, Address: "fe80::1"},
	}, status.Addresses)
	assert.Equal(t, []string{"52:54:00:00:00:01"}, status.HardwareDetails.MACAddresses)

	assert.Equal(t, []clusterv1.MachineAddress{{Type: clusterv1.MachineInternalIP, Address: "127.0.0.8"}},
		after(t, up, claim, inspect, report, down, reportOf("nonsense", "127.0.0.8", "127.0.0.8/8")).Addresses)
}

func TestAnotherServerInheritsNoMACs(t *testing.T) {
	probed := func(system redfish.System) func(*Input) {
		return func(in *Input) { in.BMC = &redfish.Observation{System: system} }
	}
	status := after(t,
		probed(redfish.System{
			Details: infrav1.HardwareDetails{SerialNumber: "SN-1", MACAddresses: []string{"52:54:00:00:00:01"}},
			IPs:     []netip.Addr{netip.MustParseAddr("192.0.2.1")},
		}),
		probed(redfish.System{Details: infrav1.HardwareDetails{SerialNumber: "SN-2"}, NICsUnknown: true}))
	assert.Empty(t, status.HardwareDetails.MACAddresses)
	assert.Empty(t, status.Addresses)
}

func TestAFailedRunThatWasStoredWithOnlyItsMessageStaysFailed(t *testing.T) {
	for message, want := range map[string]stage{
		infrav1.InspectionTimedOutMessage: runFailure, infrav1.DeployFailurePrefix + "no disk": runFailure, "no answer": inUse,
	} {
		stored := func(in *Input) {
			in.Status = infrav1.PhysicalHostStatus{State: infrav1.StateError, ErrorMessage: message}
		}
		status := after(t, up, claim, together(stored, up))
		status.ErrorMessage = ""
		assert.Equal(t, want, stageOf(&status), "%s must not depend on its message any more", message)
	}
}

func TestAFailureWithNoCauseIsTheHosts(t *testing.T) {
	assert.Equal(t, infrav1.CauseHost, after(t, append(slices.Clone(ways[deploying]), broke)...).FailureCause)
}
