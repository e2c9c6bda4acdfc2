package run

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// The runs that a free host makes for its job. Each is named for its kernel mode.
var (
	// Inspect stores a report.
	Inspect = jobPurpose(wire.ModeInspect, map[wire.Route]rule{
		wire.RouteBoot:       {open: Starting | Booting, until: untilReport},
		wire.RouteInspection: {open: anyPhase},
	})
	// Clean is the original's erase of tables and signatures, and Erase is ours.
	Clean = jobPurpose(wire.ModeClean, eraseRoutes)
	Erase = jobPurpose(wire.ModeErase, eraseRoutes)
)

var eraseRoutes = map[wire.Route]rule{
	wire.RouteBoot:          {open: Starting | Booting, until: untilOutcome},
	wire.RouteErase:         {open: Starting | Booting, until: untilOutcome},
	wire.RouteEraseProgress: {open: Starting | Booting, until: untilOutcome},
	wire.RouteCleaned:       {open: anyPhase},
	wire.RouteCleanFailed:   {open: anyPhase},
}

// jobPurpose describes a run that is Booting from its power-on to its outcome.
func jobPurpose(mode wire.Mode, routes map[wire.Route]rule) *Purpose {
	return &Purpose{
		name:   token.Purpose(mode),
		routes: routes,
		phase: func(host *infrav1.PhysicalHost) Phase {
			switch job := ownership.JobOf(host); {
			case job == nil || job.Mode != mode:
				return 0
			case job.Failed():
				return Failed
			case job.End != nil:
				return Succeeded
			case job.StartedAt == nil:
				return Starting
			}
			return Booting
		},
		clock:         jobClock,
		failure:       jobTimeout,
		failurePrefix: infrav1.CleanFailurePrefix,
		boot: func(r *Run) (string, wire.Params, error) {
			// The original's inspector erases without asking for an order.
			if err := r.CheckMode(); err != nil && mode != wire.ModeInspect {
				return "", wire.Params{}, err
			}
			url := r.Credentials.Inspector()
			return url, wire.Params{Mode: mode, StaticIP: lastStaticIP(r.Host)}, CheckInspectorURL("the inspector's URL", url)
		},
		settings: func(*Run) map[string]string { return nil },
	}
}

func jobClock(r *Run, t Timeouts) (*metav1.Time, time.Duration) {
	job := ownership.JobOf(r.Host)
	switch {
	case job == nil:
		return nil, t.Cleaning
	case job.Mode == wire.ModeInspect:
		return job.StartedAt, t.Inspection
	}
	return r.sinceProgress(job.StartedAt), t.Cleaning
}

func jobTimeout(r *Run, t Timeouts) Failure {
	job, progress := ownership.JobOf(r.Host), r.Credentials.Progress()
	switch {
	case job.Mode == wire.ModeInspect:
		return failure(infrav1.CauseHost, infrav1.InspectionTimedOutReason, "The server sent no report within %s. %s", t.Inspection, bootProgress(r))
	case progress != nil:
		return failure(infrav1.CauseHost, infrav1.CleaningTimedOutReason,
			"The erase of %s got no further for %s. Check that disk, or raise --cleaning-timeout", progress.Disk, t.Cleaning)
	}
	return failure(infrav1.CauseHost, infrav1.CleaningTimedOutReason, "The server did not erase %s within %s. %s", DisksToErase(r.Host), t.Cleaning, bootProgress(r))
}

// LostPower reports whether a server that was booted for a job was last seen off, with its work undone.
func (r *Run) LostPower(now time.Time) bool {
	job := ownership.JobOf(r.Host)
	return r.in(Booting) && r.Issued() && !r.HasSignals() && r.Host.Status.ObservedPowerState == "Off" &&
		(r.Credentials.Consumed() || now.Sub(job.StartedAt.Time) > restartAfter)
}
