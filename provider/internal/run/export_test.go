package run

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// Rehearsal is a kind of run that a free host owns. It is Starting until the host has an
// inspectionTimestamp, and then Writing.
var Rehearsal = &Purpose{
	name:   "rehearse",
	routes: map[wire.Route]rule{wire.RouteBoot: {open: Starting, until: untilOutcome}, wire.RouteProvisioned: {open: Writing}},
	phase: func(s *infrav1.PhysicalHostStatus) Phase {
		if s.InspectionTimestamp == nil {
			return Starting
		}
		return Writing
	},
	clock: func(r *Run, t Timeouts) (*metav1.Time, time.Duration) {
		return r.Host.Status.InspectionTimestamp, t.Deployment
	},
	settings: func(*Run) map[string]string { return nil },
}

func init() { purposes = append(purposes, Rehearsal) }
