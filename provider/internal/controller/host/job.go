package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// secretLag is how long a host that was moved in the middle of a job waits for its token
// Secret, which clusterctl creates after it. A restore brings none.
const secretLag = time.Minute

// Inspectors are the URLs that the manager's flags give for the runs of free hosts. Either may be empty.
type Inspectors struct {
	General string
	// Cleaning may be the original's inspector, which knows only wire.ModeClean.
	Cleaning string
}

// jobPass takes a free host's job one step, in memory. It sends nothing to the BMC.
type jobPass struct {
	*reconciler
	host *infrav1.PhysicalHost
	// current is the run as the pass found it, with its credentials.
	current *run.Run
	signals lifecycle.Signals
	// seen is nil unless the BMC has answered as the right server.
	seen *identity.Identity

	// job is the one to store. It is nil if there is none.
	job *ownership.Job
	// edits are the other changes to the host's annotations, and notes the events that follow them.
	edits []func()
	notes []note
	// measured counts the outcome of an erase, once that is stored.
	measured func()
	// report has come from the right server.
	report *infrav1.InspectionReport
	// deferred means that a new cleaning request has to wait for the job before it.
	deferred bool
}

type note struct{ eventType, reason, text string }

// advanceJob stores the next step of the host's job, and returns what its status is to show.
// The job is stored first, so a crash before the status loses no request.
func (r *reconciler) advanceJob(ctx context.Context, current *run.Run, received *run.Received, found identification) (lifecycle.Job, error) {
	host := current.Host
	p := &jobPass{reconciler: r, host: host, current: current, job: ownership.JobOf(host)}
	if found.mismatch == nil {
		p.seen = found.seen
	}
	if received == nil {
		// The token Secret cannot be read.
		p.deferred = host.Spec.ConsumerRef == nil && !p.firstSeen()
		return p.view(), nil
	}
	if host.Spec.ConsumerRef != nil {
		p.followClaim()
	} else {
		p.signals = received.Signals
		p.restoreDebt()
		if err := p.follow(ctx); err != nil {
			return lifecycle.Job{}, err
		}
		p.takeRequests()
	}
	if err := p.save(ctx); err != nil {
		return lifecycle.Job{}, err
	}
	return p.view(), nil
}

func (p *jobPass) save(ctx context.Context) error {
	err := p.Hosts.Edit(ctx, p.host, func() {
		for _, edit := range p.edits {
			edit()
		}
		ownership.StoreJob(p.host, p.job)
	})
	if err != nil {
		return err
	}
	if p.measured != nil {
		p.measured()
	}
	for _, n := range p.notes {
		p.events.Eventf(p.host, nil, n.eventType, n.reason, "Job", "%s", truncate.End(n.text, maxNoteSize, "..."))
	}
	return nil
}

func (p *jobPass) warn(reason, text string) {
	p.notes = append(p.notes, note{corev1.EventTypeWarning, reason, text})
}

func (p *jobPass) editRecord(change func(*installs.Record)) {
	p.edits = append(p.edits, func() { installs.Edit(p.host, change) })
}

// restoreDebt deals with a free host whose annotations were overwritten, as by kubectl replace.
// Its status still shows that it is not erased, and has the report of the run that wrote it.
func (p *jobPass) restoreDebt() {
	report := p.host.Status.InspectionReport
	if p.job != nil || report == nil || report.InstallID == "" || metav1.HasAnnotation(p.host.ObjectMeta, infrav1.InstallsAnnotation) ||
		!meta.IsStatusConditionFalse(p.host.Status.Conditions, infrav1.HostCleanedCondition) {
		return
	}
	p.editRecord(func(record *installs.Record) {
		record.Add(installs.Install{Install: wire.Install{ID: report.InstallID, Disk: osdisk.Request{}.Written(report.Report)}})
		record.NoteInspector(p.current.Credentials.Inspector(), report.Report)
	})
}

// followClaim only records requests, and notes a debt that the machine's run has paid.
func (p *jobPass) followClaim() {
	if request := p.host.InspectionRequest(); p.inspectionAsked() {
		p.inspected(request)
	}
	record, progress := installs.Of(p.host), p.current.Credentials.Progress()
	if progress == nil || !progress.Finished || len(record.Installs) < 2 || !lifecycle.Written(&p.host.Status) || p.host.CleaningMode() == infrav1.CleaningDisabled {
		return
	}
	p.editRecord(func(record *installs.Record) {
		record.Installs, record.Owes = record.Installs[len(record.Installs)-1:], ""
	})
	if progress.Warning != "" {
		p.warn(infrav1.CleaningIncompleteEvent, progress.Warning)
	}
}

// follow deals with all that can happen to a job, but for the commands to its BMC.
func (p *jobPass) follow(ctx context.Context) error {
	job := p.job
	switch {
	case job == nil:
		return nil
	case job.Held && p.host.CleaningMode() == infrav1.CleaningDisabled:
		p.skip(disabledMessage)
		p.finish()
		return nil
	case job.Held:
		return nil
	}
	// What follows from having no credentials, or another boot's, must not follow from a cache that lags.
	unexpected := !p.current.Issued() || job.StartedAt != nil && p.current.Credentials.Boot() != job.Boot
	if unexpected && (job.StartedAt != nil || job.End != nil || job.Host != p.host.UID) {
		if err := p.runs.Load(ctx, p.current); err != nil {
			return err
		}
	}
	peers, err := p.fleet.Peers(ctx, p.host)
	if err != nil {
		return err
	}
	switch issued := p.current.Issued(); {
	// An inspection that has not started waits for the server, since its request would only begin another.
	case peers.TakenOver() && (job.Cleaning != "" || job.StartedAt != nil || issued):
		p.abandon("The server was started under another host before the erase had ended")
	case job.Host == p.host.UID || issued && !p.current.Credentials.Expired(time.Now()):
		return p.followOwn(ctx)
	// A server that was started for an inspection may have yet to fetch its script, so that job waits for its token too.
	case job.Cleaning == "" && (job.StartedAt == nil || job.End != nil) || p.current.Credentials != nil || time.Since(p.host.CreationTimestamp.Time) >= secretLag:
		// This may be an old backup, and the server may have had other nodes since.
		p.abandon("The host was moved or restored before the erase had ended")
	}
	return nil
}

// followOwn follows a job that this host began, or that was under way as the host was moved.
func (p *jobPass) followOwn(ctx context.Context) error {
	job, issued := p.job, p.current.Issued()
	if issued && job.Host == p.host.UID {
		// Consent is for what the server ran when it was given.
		p.edits = append(p.edits, func() {
			delete(p.host.Annotations, infrav1.AllowPowerOffAnnotation)
			delete(p.host.Annotations, infrav1.AllowEjectAnnotation)
		})
	}
	mode := installs.Narrower(job.Cleaning, p.host.CleaningMode())
	switch action, _ := p.current.Next(p.Timeouts, time.Now()); {
	case job.End != nil && job.StartedAt == nil && !issued:
		// The end was stored before the credentials were read, so no command can still start the server.
		p.finish()
	case p.signals.Report != nil && (job.End == nil || job.End.Reason == infrav1.HostInspectedReason || job.End.Reason == infrav1.CleaningPendingReason):
		return p.takeReport(ctx)
	case job.End != nil:
	case p.signals.Failure != "":
		p.fail(infrav1.CleaningFailedReason, p.signals.Failure)
	case p.signals.Provisioned:
		p.erased()
	case job.Cleaning == "" && p.host.InspectionRequest() == "":
		job.End = &lifecycle.Condition{Reason: infrav1.InspectionPendingReason, Message: "The request was withdrawn"}
	case job.Cleaning != "" && mode == infrav1.CleaningDisabled:
		p.skip(disabledMessage)
	case job.Cleaning != "" && mode != job.Cleaning:
		p.again("spec.cleaning.mode has changed")
	case job.StartedAt == nil:
		p.prepare()
	case !issued || !p.current.Credentials.Intact():
		p.fail(infrav1.CleaningFailedReason, p.current.Check().Message)
	case p.current.Credentials.Boot() != job.Boot:
		p.booted()
	case action == run.TimeOut && !p.current.LostPower(time.Now()):
		p.fail(infrav1.CleaningTimedOutReason, p.current.Failure(p.Timeouts).Message)
	}
	return nil
}

// prepare settles the server and the mode of a job that has not been started.
func (p *jobPass) prepare() {
	if !p.job.Pinned() && p.seen != nil && !p.current.Issued() {
		p.job.Server = *p.seen
	}
	if _, mode := p.inspector(p.job); mode != p.job.Mode && !p.current.Issued() {
		p.job.ID, p.job.Mode = rand.Text(), mode
	}
}

// inspector returns the URL of the inspector for a job, or "", and the mode to boot it in.
func (p *jobPass) inspector(job *ownership.Job) (string, wire.Mode) {
	record, flags := installs.Of(p.host), p.Inspectors
	last := p.current.Credentials.Inspector()
	if !record.CanErase(last) {
		last = ""
	}
	url := cmp.Or(flags.General, last, flags.Cleaning)
	switch {
	case job.Cleaning == infrav1.CleaningMetadata:
		return cmp.Or(flags.Cleaning, flags.General), wire.ModeClean
	case job.Cleaning == infrav1.CleaningOSDisk && job.Request == "":
		url = cmp.Or(last, url)
	}
	if job.Cleaning == "" || url != "" && !record.CanErase(url) {
		return url, wire.ModeInspect
	}
	return url, wire.ModeErase
}

// booted notes a boot, if the credentials are those of a new one.
func (p *jobPass) booted() {
	job, boot := p.job, p.current.Credentials.Boot()
	if boot == job.Boot {
		return
	}
	job.Host, job.Boots, job.Boot, job.StartedAt = p.host.UID, job.Boots+1, boot, new(metav1.Now().Rfc3339Copy())
	if job.Cleaning != "" {
		p.notes = append(p.notes, note{corev1.EventTypeNormal, infrav1.CleaningBootedEvent, "The server was booted with beskar7.mode=" + string(job.Mode)})
	}
}

func (p *jobPass) takeReport(ctx context.Context) error {
	report, url := p.signals.Report, p.current.Credentials.Inspector()
	wrong, err := p.fleet.CheckReport(ctx, p.host, p.job.Server, report.Report)
	switch {
	case err != nil:
		return err
	case wrong != nil:
		p.fail(infrav1.CleaningFailedReason, wrong.Message)
		return nil
	}
	p.report = report
	p.editRecord(func(record *installs.Record) { record.NoteInspector(url, report.Report) })
	switch {
	case p.job.End != nil:
	case p.job.Cleaning == "":
		p.job.End = &lifecycle.Condition{Reason: infrav1.HostInspectedReason}
	case slices.Contains(report.Features, wire.FeatureErase):
		p.again("The inspector has announced that it can erase")
	default:
		p.skip("The host is not erased, because its inspector has not announced that it can. Name this provider's inspector in --inspector-image-url")
	}
	return nil
}
