package diagnose

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func not(kind, reason string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: "do this"}
}

func object(state infrav1.HostState, conditions ...metav1.Condition) *infrav1.PhysicalHost {
	return &infrav1.PhysicalHost{Status: infrav1.PhysicalHostStatus{State: state, Conditions: conditions}}
}

// running is a free host whose server is on.
func running(annotations ...string) *infrav1.PhysicalHost {
	host := object(infrav1.StateAvailable)
	host.Status.ObservedPowerState = "On"
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, key, "true")
	}
	return host
}

func machine(conditions ...metav1.Condition) *infrav1.Beskar7Machine {
	return &infrav1.Beskar7Machine{
		ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{}}},
		Status:     infrav1.Beskar7MachineStatus{Conditions: conditions},
	}
}

var paused = metav1.Condition{Type: clusterv1.PausedCondition, Status: metav1.ConditionTrue}

func TestTheMostDirectCauseIsGiven(t *testing.T) {
	deadBMC, underWay := not(infrav1.RedfishConnectionReadyCondition, "BMCUnreachable"), machine(not("Ready", "PhysicalHostNotReady"))
	failed := machine(not("Ready", "InspectionTimedOut"))
	failed.Status.Phase = infrav1.PhaseFailed
	pausedHost := object(infrav1.StateAvailable)
	pausedHost.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
	misled := object(infrav1.StateInUse, not(infrav1.ServerIdentifiedCondition, "IdentityMismatch"))
	orphan := object(infrav1.StateReady)
	orphan.Spec.ConsumerRef = &corev1.ObjectReference{Name: "m"}

	for want, host := range map[string]Host{
		"the API server is down":        {Unanswered: true, Faults: []string{"apiserver-down"}},
		"the cluster does not answer":   {Unanswered: true},
		"b7lab up registers it":         {},
		"it is paused":                  {Object: pausedHost},
		"has not looked at it":          {Object: object("")},
		"BMCUnreachable: do this":       {Object: object(infrav1.StateInUse, deadBMC), Machine: underWay},
		"PhysicalHostNotReady: do this": {Object: object(infrav1.StateInspecting), Machine: underWay, Faults: []string{"image-cut"}},
		"Cluster, is paused":            {Object: object(infrav1.StateInUse), Machine: machine(paused)},
		"InspectionTimedOut: do this":   {Object: object(infrav1.StateInspecting, deadBMC), Machine: failed, Faults: []string{"dhcp-down"}},
		"DHCP is down":                  {Object: object(infrav1.StateInspecting), Machine: underWay, Faults: []string{"dhcp-down"}},
		"b7lab heal h plugs it in":      {Name: "h", Object: object(infrav1.StateInspecting), Machine: underWay, Faults: []string{"link-down"}},
		"b7lab resume h":                {Name: "h", Object: object(infrav1.StateDeploying, deadBMC), Machine: underWay, Held: true},
		"downloads are cut off":         {Object: object(infrav1.StateDeploying), Machine: underWay, Faults: []string{"image-cut"}},
		"b7lab heal h registers it":     {Name: "h", Faults: []string{"host-deleted"}},
		"IdentityMismatch: do this":     {Object: misled, Machine: underWay},
		"b7lab heal h puts that right":  {Name: "h", Object: misled, Machine: underWay, Faults: []string{"bmc-swapped"}},
		"its machine m is gone":         {Object: orphan},
		"allow-power-off=true":          {Object: running()},
		"its erase is stalled":          {Object: object(infrav1.StateCleaning), Faults: []string{"erase-stall"}},
		"CleaningFailed: do this":       {Object: object(infrav1.StateError, not(infrav1.HostCleanedCondition, "CleaningFailed"))},
		"lost power":                    {Object: object(infrav1.StateDeploying), Machine: underWay, Off: true},
	} {
		assert.Contains(t, host.Why(), want)
	}
}

func TestAHostAtRestWaitsForNothing(t *testing.T) {
	provisioned := machine(paused, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Provisioned"})
	provisioned.Status.Phase = infrav1.PhaseProvisioned
	assert.Empty(t, Host{Object: object(infrav1.StateAvailable), Off: true, Faults: []string{"link-down", "dhcp-down"}}.Why())
	assert.Empty(t, Host{Object: object(infrav1.StateReady), Machine: provisioned}.Why())
	assert.Empty(t, Host{Object: object(infrav1.StateAvailable, not(infrav1.HostCleanedCondition, "CleaningOwed"))}.Why())
	assert.Empty(t, Host{Object: running(infrav1.JobAnnotation)}.Why())
	assert.Empty(t, Host{Object: running(infrav1.ReleasedAnnotation)}.Why())
	assert.Empty(t, Host{Object: running(infrav1.AllowPowerOffAnnotation)}.Why())
}

func TestWhyAMachineHasNoHost(t *testing.T) {
	for want, m := range map[string]*infrav1.Beskar7Machine{
		"no Machine owns it":              {},
		"is paused":                       machine(paused),
		"has not looked at it":            machine(),
		"NoMatchingPhysicalHost: do this": machine(not("Ready", "NoMatchingPhysicalHost")),
	} {
		assert.Contains(t, Unplaced(m), want)
	}
}
