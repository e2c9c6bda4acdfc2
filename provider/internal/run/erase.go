package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// EraseOrder returns what the run's inspector may erase. Store.Admit must have admitted it.
func (r *Run) EraseOrder() wire.EraseOrder {
	record, job := installs.Of(r.Host), ownership.JobOf(r.Host)
	if job == nil {
		if record.EndsWith(r.Machine.UID) {
			record.Installs = record.Installs[:len(record.Installs)-1]
		}
		return record.Order(record.Debt(r.Host))
	}
	mode := installs.Narrower(job.Cleaning, r.Host.CleaningMode())
	order := record.Order(mode)
	switch {
	case job.Request == "":
	case order.Scope != wire.ScopeInstalls:
		// The operator has asked for all disks, whatever they hold.
		order.Installs = nil
	case mode == infrav1.CleaningOSDisk:
		order.AnyInstall = len(order.Installs) == 0
	}
	return order
}

// CheckMode returns an error if the host's cleaning mode no longer allows all that its job erases.
func (r *Run) CheckMode() error {
	if job := ownership.JobOf(r.Host); job != nil && installs.Narrower(job.Cleaning, r.Host.CleaningMode()) != job.Cleaning {
		return errors.New("spec.cleaning.mode has changed")
	}
	return nil
}

// DisksToErase names the disks that a host's job or debt is about, for a message.
func DisksToErase(host *infrav1.PhysicalHost) string {
	record := installs.Of(host)
	mode := record.Debt(host)
	if job := ownership.JobOf(host); job != nil && job.Cleaning != "" {
		mode = job.Cleaning
	}
	if mode == infrav1.CleaningMetadata || mode == infrav1.CleaningFull {
		return "all local disks"
	}
	var names []string
	for _, install := range record.Installs {
		if install.Disk != nil && !slices.Contains(names, osdisk.Describe(*install.Disk)) {
			names = append(names, osdisk.Describe(*install.Disk))
		}
	}
	return cmp.Or(truncate.End(strings.Join(names, " and "), maxReasonSize, "..."), "the OS disk")
}

// SendProgress stores how far an erase has come.
func (s Store) SendProgress(ctx context.Context, r *Run, progress wire.EraseProgress, now time.Time) error {
	for _, text := range []*string{&progress.Disk, &progress.Method, &progress.Warning} {
		if *text != "" {
			*text = CleanReason(*text)
		}
	}
	return s.NoteProgress(ctx, r.Credentials, progress, now)
}

// progressGrace is how long after its start a manager waits to hear from an erase. The
// inspector could tell nobody of its progress while there was no manager.
const progressGrace = time.Minute

var processStart = time.Now()

// sinceProgress returns the later of began and the last progress of an erase.
func (r *Run) sinceProgress(began *metav1.Time) *metav1.Time {
	last := r.Host.Status.Cleaning.LastProgressAt
	if progress := r.Credentials.Progress(); progress != nil {
		last = &progress.At
	}
	if began == nil || last == nil || last.Before(began) {
		return began
	}
	if last.Time.Before(processStart) && time.Since(processStart).Abs() < progressGrace {
		return &metav1.Time{Time: processStart}
	}
	return last
}
