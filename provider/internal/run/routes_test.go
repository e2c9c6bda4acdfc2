package run_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

type status = infrav1.PhysicalHostStatus

func TestWhenTheBootScriptIsServed(t *testing.T) {
	setProviderID := func(f *fixture.Run) { f.Edit(f.Machine, func() { f.Machine.Spec.ProviderID = "b7://ns/h" }) }
	now := new(metav1.Now())
	inspecting := status{State: infrav1.StateInspecting, InspectionTimestamp: now, InspectionPhase: infrav1.InspectionPhaseBooting}
	for name, c := range map[string]struct {
		status status
		change func(*fixture.Run)
		due    bool
	}{
		"claimed":                     {status: status{State: infrav1.StateInUse}, due: true},
		"inspecting":                  {status: inspecting, due: true},
		"an earlier claim's report":   {status: status{State: infrav1.StateInUse, InspectionReport: &infrav1.InspectionReport{}}, due: true},
		"BMC lost just after booting": {status: status{State: infrav1.StateError}, due: true},
		"status not yet written":      {due: true},
		"claim not yet in the status": {status: status{State: infrav1.StateAvailable}, due: true},

		"status lost in a move":     {change: setProviderID},
		"report stored":             {status: status{State: infrav1.StateInspecting, InspectionPhase: infrav1.InspectionPhaseComplete}},
		"deploying":                 {status: status{State: infrav1.StateDeploying}},
		"ready":                     {status: status{State: infrav1.StateReady}},
		"timed out":                 {status: status{State: infrav1.StateError, InspectionPhase: infrav1.InspectionPhaseTimeout}},
		"deploy failed":             {status: status{State: infrav1.StateError, DeployingTimestamp: now}},
		"report pending":            {status: inspecting, change: func(f *fixture.Run) { f.SignalReport([]byte("{}")) }},
		"BMC lost while inspecting": {status: status{State: infrav1.StateError, InspectionTimestamp: now}},
		"an unknown state":          {status: status{State: "Other"}},
		"provisioned and moved":     {status: status{State: infrav1.StateInUse}, change: setProviderID},
		"machine failed":            {status: inspecting, change: func(f *fixture.Run) { f.EditStatus(f.Machine, func() { f.Machine.Status.Phase = infrav1.PhaseFailed }) }},
		"machine deleted": {status: inspecting, change: func(f *fixture.Run) {
			f.Edit(f.Machine, func() { f.Machine.Finalizers = []string{"test"} })
			f.Delete(f.Machine)
		}},
	} {
		f := fixture.NewRun(t, fixture.FakeClient(), "ns")
		if f.EditStatus(f.Host, func() { f.Host.Status = c.status }); c.change != nil {
			c.change(f)
		}
		err := f.Store().Admit(t.Context(), f.Open(), wire.RouteBoot)
		assert.Equal(t, []bool{c.due, !c.due}, []bool{err == nil, token.IsDenied(err)}, "%s: %v", name, err)
	}
}

func TestWhatTheBootstrapRouteDoesInEachPhase(t *testing.T) {
	report := &infrav1.InspectionReport{Timestamp: metav1.Now()}
	for phase, c := range map[run.Phase]struct {
		status status
		want   error
	}{
		run.Pending:     {status{State: infrav1.StateAvailable}, run.ErrWrongPhase},
		run.Starting:    {status{State: infrav1.StateInUse}, run.ErrNotYet},
		run.Booting:     {status{State: infrav1.StateInspecting, InspectionReport: report}, run.ErrNotYet},
		run.Validating:  {status{State: infrav1.StateInspecting, InspectionReport: report, InspectionPhase: infrav1.InspectionPhaseComplete}, run.ErrNotYet},
		run.Writing:     {status{State: infrav1.StateDeploying}, nil},
		run.Succeeded:   {status{State: infrav1.StateReady}, run.ErrWrongPhase},
		run.Failed:      {status{State: infrav1.StateError, FailureCause: infrav1.CauseImage}, run.ErrWrongPhase},
		run.Blocked:     {status{State: infrav1.StateError}, run.ErrWrongPhase},
		run.Interrupted: {status{State: infrav1.StateError, InspectionPhase: infrav1.InspectionPhaseComplete}, run.ErrWrongPhase},
	} {
		f := fixture.NewRun(t, fixture.FakeClient(), "ns")
		f.EditStatus(f.Host, func() { f.Host.Status = c.status })
		assert.Equal(t, phase, f.Open().Phase())
		assert.Equal(t, c.want, f.Store().Admit(t.Context(), f.Open(), wire.RouteBootstrap), c.status)
		assert.NoError(t, f.Store().Admit(t.Context(), f.Open(), wire.RouteProvisionFailed), c.status)
	}
}
