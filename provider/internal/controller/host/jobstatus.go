package host

import (
	"cmp"
	"fmt"
	"math"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

const (
	notConfigured = "There is no inspector to boot. Start the manager with --inspector-image-url"
	noConsent     = "The server is running something that nobody has given up. Power it off, or give the host the annotation " + infrav1.AllowPowerOffAnnotation + "=true"
)

const movedMessage = "The host was moved in the middle of its %s. Unless that reports here, it begins again once the server is off"

// view returns what the stored job and record mean for the host's status.
func (p *jobPass) view() lifecycle.Job {
	job, progress := p.job, p.current.Credentials.Progress()
	view := lifecycle.Job{Report: p.report}
	view.Inspection.ObservedRequest = p.lastInspected()
	// A request that is removed stays on record, so that putting it back erases nothing.
	if view.Cleaning.ObservedRequest = p.host.Status.Cleaning.ObservedRequest; !p.deferred {
		view.Cleaning.ObservedRequest = cmp.Or(p.host.CleaningRequest(), view.Cleaning.ObservedRequest)
	}

	switch {
	case p.host.Spec.ConsumerRef != nil:
		if progress != nil && p.current.Phase() == run.Writing {
			view.Cleaning.LastProgressAt = &progress.At
			if !progress.Finished {
				view.Cleaned = showProgress(progress)
			}
		}
	case job == nil:
		view.Cleaned = p.showRecord()
		if p.inspectionAsked() {
			if url, _ := p.inspector(&ownership.Job{}); url == "" {
				view.Inspected = &lifecycle.Condition{Reason: infrav1.InspectionNotConfiguredReason, Message: notConfigured}
			}
		}
	case job.Cleaning == "":
		view.Cleaned, view.Inspected, view.Inspection.StartedAt = p.showRecord(), p.showInspection(), job.StartedAt
	case job.Failed() && job.Active() && p.needsConsent():
		view.Cleaned = &lifecycle.Condition{Reason: job.End.Reason, Message: job.End.Message + ". " + noConsent}
	case job.Failed():
		view.Cleaned = job.End
	default:
		view.Erasing, view.Cleaned, view.Cleaning.StartedAt = true, p.showErase(progress), job.StartedAt
		if progress != nil {
			view.Cleaning.LastProgressAt = &progress.At
		}
	}
	return view
}

// showRecord returns HostCleaned for a free host that is not being erased. A host whose
// inspector cannot erase shows no debt: for it the feature is not in play.
func (p *jobPass) showRecord() *lifecycle.Condition {
	record := installs.Of(p.host)
	if record.Debt(p.host) == infrav1.CleaningDisabled || record.Eraser == "" {
		return record.Outcome
	}
	return &lifecycle.Condition{Reason: infrav1.CleaningOwedReason, Message: fmt.Sprintf(
		"The last machine's data are still there. The next machine's run first erases %s; to do that now, give spec.cleaning.request a new value", run.DisksToErase(p.host))}
}

func (p *jobPass) showInspection() *lifecycle.Condition {
	switch job := p.job; {
	case job.End != nil && p.needsConsent():
		return &lifecycle.Condition{Reason: job.End.Reason, Message: job.End.Message + ". " + noConsent}
	case job.End != nil:
		return job.End
	case job.StartedAt != nil && job.Host != p.host.UID:
		return &lifecycle.Condition{Reason: infrav1.InspectionInProgressReason, Message: fmt.Sprintf(movedMessage, "inspection")}
	case job.StartedAt != nil:
		return &lifecycle.Condition{Reason: infrav1.InspectionInProgressReason, Message: "The server is being inspected. Its console shows the progress"}
	}
	return p.showWait(infrav1.InspectionPendingReason, infrav1.InspectionNotConfiguredReason)
}

func (p *jobPass) showErase(progress *token.Progress) *lifecycle.Condition {
	job := p.job
	message := fmt.Sprintf("The server was booted to erase %s. Its console shows the progress", run.DisksToErase(p.host))
	switch {
	case job.End != nil && p.needsConsent():
		message = job.End.Message + ". " + noConsent
	case job.End != nil:
		message = job.End.Message + ". The server is being powered off"
	case job.StartedAt == nil:
		return p.showWait(infrav1.CleaningPendingReason, infrav1.CleaningNotConfiguredReason)
	case job.Host != p.host.UID:
		message = fmt.Sprintf(movedMessage, "erase")
	case progress != nil && !progress.Finished:
		return showProgress(progress)
	case job.Mode == wire.ModeInspect:
		message = "The server was booted to learn whether its inspector can erase"
	}
	return &lifecycle.Condition{Reason: infrav1.CleaningInProgressReason, Message: message}
}

func showProgress(progress *token.Progress) *lifecycle.Condition {
	percent := min(100, 100*float64(progress.Done)/float64(max(progress.Total, 1)))
	return &lifecycle.Condition{Reason: infrav1.CleaningInProgressReason, Message: fmt.Sprintf(
		"Erasing %s (%s): %.0f%% of %.1f GB", progress.Disk, progress.Method, math.Floor(percent), float64(progress.Total)/1e9)}
}

func (p *jobPass) showWait(pending, unconfigured string) *lifecycle.Condition {
	if url, _ := p.inspector(p.job); url == "" {
		return &lifecycle.Condition{Reason: unconfigured, Message: notConfigured}
	}
	message := "Waiting to boot the server. If this lasts, see the host's other conditions and its events"
	if p.job.AfterMaintenance && p.host.Spec.Maintenance {
		message = "The erase begins once spec.maintenance is removed"
	} else if p.needsConsent() {
		message = noConsent
	}
	return &lifecycle.Condition{Reason: pending, Message: message}
}

// needsConsent spares the BMC a command that the guard would stop.
func (p *jobPass) needsConsent() bool {
	power := p.host.Status.ObservedPowerState
	return power != "" && power != "Off" && !p.started() && !ownership.GivenUp(p.host, ownership.Observed(p.host), nil)
}

// started reports whether what the server runs is the job's own. A moved host cannot know that.
func (p *jobPass) started() bool {
	return p.job.Host == p.host.UID && (p.job.StartedAt != nil || p.current.OwnsBoot())
}
