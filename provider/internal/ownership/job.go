package ownership

import (
	"crypto/rand"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Job is an erase or an inspection that a free host makes with no machine. It lasts from the
// release or the request until the server is off again, and after a failed erase until
// an operator acts. The host's status only mirrors it, so a crash and a move keep it.
type Job struct {
	// ID is random, and ties a token to the job.
	ID string `json:"id"`
	// Host is the UID of the host that began the job, or last booted for it.
	Host types.UID `json:"host"`
	// Server is the one that is meant. It is empty until the BMC has answered.
	Server identity.Identity `json:"server,omitzero"`
	// Cleaning is empty for an inspection.
	Cleaning infrav1.CleaningMode `json:"cleaning,omitempty"`
	// Request is the value that asked for the job. It is empty after a release.
	Request string `json:"request,omitempty"`
	// Mode is that of the boot. An erase first inspects, if its inspector is not known to erase.
	Mode wire.Mode `json:"mode"`
	// AfterMaintenance marks an erase whose moment nobody has chosen. It boots no host in maintenance.
	AfterMaintenance bool `json:"afterMaintenance,omitempty"`

	// Boots counts the boots, of which the last had the nonce with the hash Boot, and began at StartedAt.
	Boots     int          `json:"boots,omitempty"`
	Boot      string       `json:"boot,omitempty"`
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// End is set once the outcome is known. All that is left then is to power off.
	End *lifecycle.Condition `json:"end,omitempty"`
	// Held marks an erase that has failed, and has nothing left to do.
	Held bool `json:"held,omitempty"`
}

// NewJob returns a job that has not been started.
func NewJob(host *infrav1.PhysicalHost, server identity.Identity, cleaning infrav1.CleaningMode, request string) *Job {
	job := &Job{ID: rand.Text(), Host: host.UID, Server: server, Cleaning: cleaning, Request: request, Mode: wire.ModeErase}
	switch cleaning {
	case "":
		job.Mode = wire.ModeInspect
	case infrav1.CleaningMetadata:
		job.Mode = wire.ModeClean
	}
	return job
}

// JobOf returns the job of a free host, or nil. A claimed host has none.
func JobOf(host *infrav1.PhysicalHost) *Job {
	if host.Spec.ConsumerRef != nil {
		return nil
	}
	return read[Job](host, infrav1.JobAnnotation)
}

// StoreJob puts a job on a host in memory, or for nil removes it.
func StoreJob(host *infrav1.PhysicalHost, job *Job) {
	if job == nil {
		delete(host.Annotations, infrav1.JobAnnotation)
		return
	}
	write(&host.ObjectMeta, infrav1.JobAnnotation, job)
}

// Active reports whether the job has work left. A nil job has none.
func (j *Job) Active() bool { return j != nil && !j.Held }

// Running reports whether the job has started its server, and has yet to see it off.
func (j *Job) Running() bool { return j.Active() && j.StartedAt != nil }

// Pinned reports whether Server is settled. An inspection harms no disk, so until it has
// started it is for whatever the host's address leads to.
func (j *Job) Pinned() bool {
	return j.Server.Address != "" && (j.Cleaning != "" || j.StartedAt != nil)
}

// Failed reports whether the job is an erase that has failed.
func (j *Job) Failed() bool {
	return j != nil && j.End != nil && lifecycle.IsCleaningFailure(j.End.Reason)
}

// Skipped reports whether the job is an erase that has been called off.
func (j *Job) Skipped() bool { return j.End != nil && j.End.Reason == infrav1.CleaningSkippedReason }

// Hold fails an erase without touching its server.
func (j *Job) Hold(why string) {
	j.Held, j.End = true, &lifecycle.Condition{Reason: infrav1.CleaningFailedReason, Message: why + ". " + RetryCleaning}
}

// RetryCleaning is the remedy for any failed erase.
const RetryCleaning = "Give spec.cleaning.request a new value to try again, or set spec.cleaning.mode to Disabled to free the host as it is"

// Meant returns the server to which a free host owes a power-off or a job, or nil. Any
// other free host stands for whatever its address leads to.
func Meant(host *infrav1.PhysicalHost) *identity.Identity {
	if debt := Owed(host); debt != nil {
		return &debt.Identity
	}
	if job := JobOf(host); job.Active() && job.Pinned() {
		return &job.Server
	}
	return nil
}
