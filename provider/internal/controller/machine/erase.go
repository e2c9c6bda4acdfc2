package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// recordInstall notes on the host, in memory, what its inspector is about to be allowed to write.
func (p *pass) recordInstall(report wire.Report) {
	installs.Edit(p.host, func(record *installs.Record) {
		record.NoteWriter(p.machine.Spec.InspectionImageURL, report)
		if len(report.Disks) > 0 {
			disk := osdisk.For(p.host, p.machine.Spec.TargetDisk).Written(report)
			if i := slices.IndexFunc(report.Disks, func(d wire.Disk) bool { return disk != nil && d.Name == disk.Name }); i >= 0 {
				disk.Contents = report.Disks[i].Contents
			}
			record.Add(installs.Install{Install: wire.Install{ID: report.InstallID, Disk: disk}, Machine: p.machine.UID})
		}
	})
}

// erasePlan is what a release means for the host's disks.
type erasePlan struct {
	// wrote means that the claim may have left something on a disk.
	wrote bool
	// provisioned means that it certainly has.
	provisioned bool
	// inspector is the URL of the machine's, if that can erase.
	inspector string
	// now means that the host erases itself at once. Otherwise what the claim wrote stays owed.
	now bool
	// skipped says why the host's mode is not obeyed, if that needs a warning of its own.
	skipped string
	// reservation keeps the host for the machine's replacement. It may be nil.
	reservation *placement.Reservation
}

// mode spares the data disks of a host that is reserved.
func (plan erasePlan) mode(host *infrav1.PhysicalHost) infrav1.CleaningMode {
	if plan.reservation != nil {
		return installs.Narrower(host.CleaningMode(), infrav1.CleaningOSDisk)
	}
	return host.CleaningMode()
}

// planErase decides whether the release erases. Only a server that the claim has started is
// ours to boot, and a force-release contacts no BMC.
func (p *pass) planErase(ctx context.Context, end releaseResult) (plan erasePlan, err error) {
	if plan.reservation, err = p.planReservation(ctx); err != nil {
		return plan, err
	}
	record, mode, url := installs.Of(p.host), plan.mode(p.host), p.machine.Spec.InspectionImageURL
	plan.provisioned = ownership.RunsOn(p.machine, p.host)
	plan.wrote = plan.provisioned || record.EndsWith(p.machine.UID) || lifecycle.Written(&p.host.Status) && len(record.Installs) > 0
	if report := p.host.Status.InspectionReport; report != nil && record.Eraser == "" {
		if plan.wrote {
			record.NoteWriter(url, report.Report)
		} else if lifecycle.Reported(&p.host.Status) {
			record.NoteInspector(url, report.Report)
		}
	}
	if record.CanErase(url) {
		plan.inspector = url
	}
	switch {
	case !end.givenUp, end.forced, mode == infrav1.CleaningDisabled, mode == infrav1.CleaningOSDisk && !plan.wrote:
	case mode == infrav1.CleaningMetadata, plan.inspector != "":
		plan.now = true
	default:
		plan.skipped = fmt.Sprintf("The host is not erased, because the inspector of machine %s has not announced that it can, or its install's ID is not on record. "+
			"To erase it, start the manager with --inspector-image-url and give spec.cleaning.request a new value", p.machine.Name)
	}
	if plan.inspector == "" {
		return plan, nil
	}
	// The Secret has the URL already, unless the host was restored without it.
	if err = p.runs.KeepInspector(ctx, p.host, url); errors.Is(err, token.ErrForeign) {
		err = nil
	}
	return plan, err
}

// store puts the plan on the host in memory, as part of its release.
func (plan erasePlan) store(host *infrav1.PhysicalHost, server identity.Identity) {
	if plan.wrote || plan.now {
		installs.Edit(host, func(record *installs.Record) {
			if plan.wrote && len(record.Installs) == 0 {
				record.Add(installs.Install{})
			}
			if last := len(record.Installs) - 1; plan.provisioned && record.Installs[last].Disk != nil {
				record.Installs[last].Disk.Contents = ""
			}
			if plan.inspector != "" {
				record.NoteInspector(plan.inspector, wire.Report{Features: []string{wire.FeatureErase}})
			}
			record.Owes, record.Outcome = installs.Wider(record.Owes, plan.mode(host)), nil
		})
	}
	plan.reservation.Store(host)
	ownership.StoreJob(host, nil)
	if plan.now {
		ownership.StoreJob(host, ownership.NewJob(host, server, plan.mode(host), ""))
	}
}
