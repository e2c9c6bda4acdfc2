package host

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
)

// A job ends in two steps. Its outcome is stored first, and it is finished once the server is off.

const disabledMessage = "The host is not erased, because spec.cleaning.mode is Disabled"

func (p *jobPass) erased() {
	message := fmt.Sprintf("The host was erased in mode %s", p.job.Cleaning)
	if progress := p.current.Credentials.Progress(); progress != nil && progress.Warning != "" {
		message += ", but " + progress.Warning
		p.warn(infrav1.CleaningIncompleteEvent, progress.Warning)
	}
	p.job.End = &lifecycle.Condition{Reason: infrav1.HostCleanedReason, Message: message}
	p.editRecord(func(record *installs.Record) { record.Installs, record.Owes = nil, "" })
	p.measure(true)
}

// fail takes one of the two reasons of a failed erase. A failed inspection holds no host.
func (p *jobPass) fail(reason, message string) {
	if p.job.Cleaning != "" {
		p.job.End = &lifecycle.Condition{Reason: reason, Message: message + ". " + ownership.RetryCleaning}
		p.measure(false)
		return
	}
	p.job.End = &lifecycle.Condition{Reason: infrav1.InspectionFailedReason, Message: message + ". Give spec.inspection.request a new value to try again"}
	if reason == infrav1.CleaningTimedOutReason {
		p.job.End.Reason = infrav1.InspectionTimedOutReason
	}
	p.warn(p.job.End.Reason, p.job.End.Message)
}

func (p *jobPass) measure(ok bool) {
	booted := cmp.Or(p.job.StartedAt, new(metav1.Now())).Time
	p.measured = func() { metrics.Cleaning(p.host.Namespace, ok, booted) }
}

func (p *jobPass) skip(message string) {
	p.job.End = &lifecycle.Condition{Reason: infrav1.CleaningSkippedReason, Message: message}
	p.warn(infrav1.CleaningSkippedReason, message)
}

// again ends the run of an erase, and has another follow it.
func (p *jobPass) again(why string) {
	p.job.End = &lifecycle.Condition{Reason: infrav1.CleaningPendingReason, Message: why}
}

// finish ends a job that has an outcome, and nothing more to send to its BMC.
func (p *jobPass) finish() {
	job := p.job
	p.job = nil
	switch {
	case job.Failed():
		p.job, job.Held = job, true
	case job.End.Reason == infrav1.InspectionPendingReason:
	case job.Cleaning == "":
		p.inspected(job.Request)
	case job.End.Reason == infrav1.CleaningPendingReason:
		// Only a release or a request widens an erase. A job in mode Disabled is skipped in its turn.
		mode := installs.Wider(installs.Narrower(job.Cleaning, p.host.CleaningMode()), infrav1.CleaningOSDisk)
		p.job = ownership.NewJob(p.host, job.Server, mode, job.Request)
		p.job.AfterMaintenance = job.AfterMaintenance
	default:
		p.editRecord(func(record *installs.Record) { record.Outcome = job.End })
	}
}

// abandon ends a job without touching its server, which may no longer be ours. What a release
// asked for stays owed. A request is for its own moment, so its operator has to repeat it.
func (p *jobPass) abandon(why string) {
	switch job := p.job; {
	case job.End != nil && job.End.Reason != infrav1.CleaningPendingReason:
		p.finish()
	case job.Cleaning == "":
		// Its request is still open, and begins another.
		p.job = nil
	case job.Request == "":
		p.job = nil
		p.warn(infrav1.CleaningSkippedReason, why+". The erase stays owed")
	default:
		job.Hold(why)
	}
}
