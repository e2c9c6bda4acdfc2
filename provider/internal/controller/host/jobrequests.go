package host

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

// firstSeen reports whether the host has never been given a status. It is new, moved or restored.
func (p *jobPass) firstSeen() bool { return len(p.host.Status.Conditions) == 0 }

// cleaningAsked goes by the status alone. Whatever loses that also makes the host first seen,
// so no lost record can make an old request look new.
func (p *jobPass) cleaningAsked() bool {
	request := p.host.CleaningRequest()
	return request != "" && request != p.host.Status.Cleaning.ObservedRequest && !p.firstSeen()
}

func (p *jobPass) lastInspected() string {
	return cmp.Or(p.host.Annotations[infrav1.InspectedAnnotation], p.host.Status.Inspection.ObservedRequest)
}

func (p *jobPass) inspectionAsked() bool {
	request := p.host.InspectionRequest()
	return request != "" && request != p.lastInspected()
}

func (p *jobPass) inspected(request string) {
	p.edits = append(p.edits, func() { metav1.SetMetaDataAnnotation(&p.host.ObjectMeta, infrav1.InspectedAnnotation, request) })
}

// takeRequests begins the job that a free host's spec asks for. An erase comes before an inspection.
func (p *jobPass) takeRequests() {
	job, request, mode := p.job, p.host.CleaningRequest(), p.host.CleaningMode()
	server := ptr.Deref(p.seen, identity.Identity{})
	switch {
	case !p.cleaningAsked():
	case job != nil && job.Cleaning != "" && (job.Request == request || !job.Failed() && !job.Skipped()):
		// That erase answers the request.
	case mode == infrav1.CleaningDisabled:
		p.warn(infrav1.CleaningSkippedReason, disabledMessage)
	case job.Active():
		p.deferred = true
		// An inspection may wait for ever, for an inspector or for consent. Its request stays open.
		if job.Cleaning == "" && job.StartedAt == nil && job.End == nil {
			job.End = &lifecycle.Condition{Reason: infrav1.InspectionPendingReason, Message: "An erase comes first"}
		}
	default:
		// A mistyped address must not turn the erase of a released server on another.
		if release := ownership.ReleaseOf(p.host); release != nil {
			server = release.Identity
		}
		// Another try takes no more of a reserved host than the erase that failed.
		if job.Failed() && placement.Reserved(p.host) != nil {
			mode = installs.Narrower(mode, job.Cleaning)
		}
		p.job = ownership.NewJob(p.host, server, mode, request)
		p.prepare()
	}
	// A job that has just finished has yet to be recorded.
	if p.job == nil && ownership.JobOf(p.host) == nil && p.inspectionAsked() {
		job := ownership.NewJob(p.host, server, "", p.host.InspectionRequest())
		if url, _ := p.inspector(job); url != "" {
			p.job = job
		}
	}
}
