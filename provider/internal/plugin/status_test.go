package plugin

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func failing(name, reason, message string) []metav1.Condition {
	return []metav1.Condition{{Type: name, Status: metav1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: metav1.Now()}}
}

func TestStatusSaysWhy(t *testing.T) {
	s := newSite(t, "127.0.0.0/24")
	sheet := titles
	for i, name := range []string{"idle", "new", "node", "erasing", "down", "running", "orphan", "small"} {
		sheet += fmt.Sprintf("%s,127.0.0.%d,r%d\n", name, i+1, i/4+1)
	}
	s.enroll(0, sheet)
	set := func(name string, state infrav1.HostState, power string, change func(*infrav1.PhysicalHost)) {
		s.edit(name, func(h *infrav1.PhysicalHost) {
			h.Status.State, h.Status.ObservedPowerState = state, power
			change(h)
		})
	}
	claim := func(h *infrav1.PhysicalHost) { fixture.Claim(h, fixture.Machine(s.namespace, h.Name+"-m")) }
	set("idle", infrav1.StateAvailable, "Off", func(*infrav1.PhysicalHost) {})
	set("running", infrav1.StateAvailable, "On", func(*infrav1.PhysicalHost) {})
	set("node", infrav1.StateReady, "On", claim)
	set("orphan", infrav1.StateReady, "On", claim)
	set("small", infrav1.StateInspecting, "On", claim)
	set("erasing", infrav1.StateCleaning, "On", func(h *infrav1.PhysicalHost) {
		ownership.StoreJob(h, ownership.NewJob(h, identity.Identity{}, infrav1.CleaningFull, ""))
	})
	set("down", infrav1.StateError, "", func(h *infrav1.PhysicalHost) {
		h.Status.Conditions = failing(infrav1.RedfishConnectionReadyCondition, infrav1.BMCUnreachableReason, "No\x1b[2J\tanswer\n\u009b")
	})
	small := fixture.Machine(s.namespace, "small-m")
	require.NoError(t, env.Client.Create(t.Context(), fixture.Machine(s.namespace, "node-m")))
	require.NoError(t, env.Client.Create(t.Context(), small))
	small.Status.Phase, small.Status.Conditions = infrav1.PhaseFailed, failing(infrav1.InfrastructureReadyCondition, infrav1.HardwareRequirementsNotMetReason, "")
	require.NoError(t, env.Client.Status().Update(t.Context(), small))

	assert.Regexp(t, `^ZONE +NAME +STATUS +STATE +POWER +MACHINE +WHY
r1 +erasing +busy +Cleaning +On +- +It is being erased
r1 +new +busy +<none> +- +- +It is not Available yet
r1 +node +busy +Ready +On +node-m +-
r1 +idle +free +Available +Off +- +-
r2 +down +broken +Error +- +- +BMCUnreachable: No answer \\u009b
r2 +orphan +broken +Ready +On +orphan-m +It was claimed by a machine orphan-m that no longer exists.*
r2 +running +broken +Available +On +- +It is running something that nobody has given up.*
r2 +small +broken +Inspecting +On +small-m +HardwareRequirementsNotMet

ZONE +HOSTS +FREE +BUSY +BROKEN +MAINTENANCE
r1 +4 +1 +3 +0 +0
r2 +4 +0 +0 +4 +0
$`, s.run(0, "status"))
	assert.NotContains(t, s.run(0, "status", "-o=json", "-l", infrav1.ZoneLabel+"=r2"), "idle")
}

func TestDescribeNamesEachDiskAndTimesEachStep(t *testing.T) {
	s := newSite(t, "127.0.0.0/24")
	s.enroll(0, rack)
	assert.Contains(t, s.run(0, "describe", "ph/b"), "Unknown until the host is inspected")

	at := func(second int64) metav1.Time { return metav1.NewTime(time.Unix(1e9+second, 0)) }
	s.edit("a", func(h *infrav1.PhysicalHost) {
		h.Status.HardwareDetails.Model, h.Status.OSDisk = "R640\x1b]0;title\a", &wire.Disk{Name: "sdb"}
		h.Status.Bootstrap = &infrav1.BootstrapStatus{BootNonceConsumedAt: new(at(2))}
		h.Status.InspectionReport = &infrav1.InspectionReport{Timestamp: at(62), Report: wire.Report{
			Features: []string{wire.FeatureDiskChoice},
			Disks:    []wire.Disk{{Name: "sda", SizeGB: 480, WWN: "0x5001"}, {Name: "sdb", SizeGB: 960, SerialNumber: "S1"}},
		}}
		h.Status.LastRun = []infrav1.RunStep{
			{Reason: "Claimed", State: infrav1.StateInUse, Time: at(0)},
			{Reason: "InspectionStarted", State: infrav1.StateInspecting, Time: at(2)},
			{Reason: "DeploymentStarted", State: infrav1.StateDeploying, Time: at(62)},
			{Reason: "Provisioned", State: infrav1.StateReady, Time: at(100)},
		}
	})
	out := s.run(0, "describe", "a")
	assert.Regexp(t, `sda +480 GB .* rootDeviceHints: {wwn: "0x5001"}\n +sdb +960 GB .* has the OS +rootDeviceHints: {serialNumber: "S1"}\n`, out)
	assert.Regexp(t, `- +Claimed by a machine\n.* 2s +Powered on.*\n.* 0s +Boot settings fetched\n.* 1m0s +Hardware reported\n.* 0s +Report accepted.*\n.* 38s +Image written\n`, out)

	s.edit("a", func(h *infrav1.PhysicalHost) {
		h.Status.LastRun = []infrav1.RunStep{{Reason: "Claimed", State: infrav1.StateInUse, Time: at(200)}}
	})
	assert.NotContains(t, s.run(0, "describe", "a"), "Hardware reported", "the report is an earlier run's")
}
