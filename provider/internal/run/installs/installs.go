// Package installs keeps a host's record of what has been written to its disks and not
// erased since. An entry is made before the inspector may write, so whatever ends the
// claim, even a crash or an edit by hand, leaves the erase owed.
package installs

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// maxInstalls bounds the annotation. A list grows only while nothing erases.
const maxInstalls = 16

// Record is the content of infrav1.InstallsAnnotation.
type Record struct {
	// Installs has the oldest first.
	Installs []Install `json:"installs,omitempty"`
	// Owes is the host's cleaning mode at their release. A later mode can only narrow it.
	Owes infrav1.CleaningMode `json:"owes,omitempty"`
	// Eraser is the hash of the URL of the host's last inspector, if that announced
	// wire.FeatureErase. The URL is in the token Secret, where an editor of the host cannot choose it.
	Eraser string `json:"eraser,omitempty"`
	// Outcome is that of the last erase, until something is written again.
	Outcome *lifecycle.Condition `json:"outcome,omitempty"`
}

// Install is an install, and the machine that made it.
type Install struct {
	wire.Install

	Machine types.UID `json:"machine,omitempty"`
}

// Of returns a host's record. A host that has none stored may have been written all the
// same, by an earlier release or before it was applied again.
func Of(host *infrav1.PhysicalHost) (record Record) {
	if json.Unmarshal([]byte(host.Annotations[infrav1.InstallsAnnotation]), &record) == nil {
		return record
	}
	install, report := wire.Install{Disk: osdisk.Last(host)}, host.Status.InspectionReport
	// Any other report is of a run that has not written, so its ID is on no disk.
	if lifecycle.Written(&host.Status) && report != nil && report.TargetDisk != "" {
		install = wire.Install{ID: report.InstallID, Disk: osdisk.Request{}.Written(report.Report)}
	}
	if install.Disk == nil && !lifecycle.Provisioned(&host.Status) {
		return Record{}
	}
	return Record{Installs: []Install{{Install: install}}}
}

// Edit changes a host's record in memory.
func Edit(host *infrav1.PhysicalHost, change func(*Record)) {
	record := Of(host)
	change(&record)
	text, _ := json.Marshal(record) // It holds only texts, numbers and booleans.
	metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.InstallsAnnotation, string(text))
}

// Add notes an install that is about to be written.
func (r *Record) Add(install Install) {
	r.Outcome = nil
	r.Installs = append(slices.DeleteFunc(r.Installs, func(old Install) bool { return old.ID == install.ID && sameDisk(old, install) }), install)
	if len(r.Installs) <= maxInstalls {
		return
	}
	// One that has been overwritten goes before one that is the last on its disk.
	overwritten := 0
	for i, old := range slices.Backward(r.Installs) {
		if slices.ContainsFunc(r.Installs[i+1:], func(later Install) bool { return sameDisk(old, later) }) {
			overwritten = i
		}
	}
	r.Installs = slices.Delete(r.Installs, overwritten, overwritten+1)
}

func sameDisk(a, b Install) bool {
	if a.Disk == nil || b.Disk == nil {
		return a.Disk == b.Disk
	}
	return cmp.Or(a.Disk.ID(), a.Disk.Name) == cmp.Or(b.Disk.ID(), b.Disk.Name)
}

// OnOneDisk reports whether the latest install has overwritten all others.
func (r *Record) OnOneDisk() bool {
	return len(r.Installs) < 2 || !slices.ContainsFunc(r.Installs, func(old Install) bool { return old.Disk == nil || !sameDisk(old, r.Installs[0]) })
}

// EndsWith reports whether the latest install is a machine's.
func (r *Record) EndsWith(machine types.UID) bool {
	return len(r.Installs) > 0 && r.Installs[len(r.Installs)-1].Machine == machine
}

// NoteInspector records whether the inspector at a URL, which sent report, can erase.
func (r *Record) NoteInspector(url string, report wire.Report) {
	if r.Eraser = ""; slices.Contains(report.Features, wire.FeatureErase) {
		r.Eraser = hash(url)
	}
}

// NoteWriter is NoteInspector for a run that writes an OS. Without the install's ID, which an earlier
// manager dropped from the report, the inspector would take its own mark for that of a newer install.
func (r *Record) NoteWriter(url string, report wire.Report) {
	if r.NoteInspector(url, report); report.InstallID == "" {
		r.Eraser = ""
	}
}

// CanErase reports whether the inspector at a URL has announced that it can.
func (r *Record) CanErase(url string) bool { return url != "" && r.Eraser == hash(url) }

func hash(url string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.TrimRight(url, "/"))))
}

// Debt returns the erase that a host is owed, or infrav1.CleaningDisabled.
func (r *Record) Debt(host *infrav1.PhysicalHost) infrav1.CleaningMode {
	if len(r.Installs) == 0 {
		return infrav1.CleaningDisabled
	}
	return Narrower(Wider(r.Owes, infrav1.CleaningOSDisk), host.CleaningMode())
}

// byReach has the modes in the order of the disks that they may touch.
var byReach = []infrav1.CleaningMode{infrav1.CleaningDisabled, infrav1.CleaningOSDisk, infrav1.CleaningMetadata, infrav1.CleaningFull}

// Narrower returns the mode that may touch less. An unknown one touches nothing.
func Narrower(a, b infrav1.CleaningMode) infrav1.CleaningMode {
	return byReach[max(0, min(slices.Index(byReach, a), slices.Index(byReach, b)))]
}

// Wider returns the mode that may touch more.
func Wider(a, b infrav1.CleaningMode) infrav1.CleaningMode {
	return byReach[max(0, slices.Index(byReach, a), slices.Index(byReach, b))]
}

// Order returns what an inspector is told to erase.
func (r *Record) Order(mode infrav1.CleaningMode) wire.EraseOrder {
	order := wire.EraseOrder{Scope: wire.ScopeInstalls}
	switch mode {
	case infrav1.CleaningDisabled:
		return order
	case infrav1.CleaningMetadata:
		order.Scope = wire.ScopeMetadata
	case infrav1.CleaningFull:
		order.Scope = wire.ScopeAll
	}
	for _, install := range r.Installs {
		order.Installs = append(order.Installs, install.Install)
	}
	return order
}
