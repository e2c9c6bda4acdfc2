// Package osdisk judges which disk an inspector will write, and remembers the one
// that it wrote.
//
// An inspector with wire.FeatureDiskChoice can see what a disk holds, and chooses
// for itself. Any other takes the disk that is named, or else the smallest, whatever
// is on it. So it may go on only where that cannot be the wrong one.
package osdisk

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// Request is what an inspector is told about the disk.
type Request struct {
	Hints *wire.DiskHints
	// Name is the machine's targetDisk. It is empty if there are hints, which win.
	Name string
	Last *wire.Disk
}

// For returns the request for a machine's targetDisk on a host.
func For(host *infrav1.PhysicalHost, targetDisk string) Request {
	if hints := given(host.Spec.RootDeviceHints); hints != nil {
		return Request{Hints: hints, Last: Last(host)}
	}
	return Request{Name: targetDisk, Last: Last(host)}
}

// given returns nil for hints that say nothing. They would match any disk, data or not.
func given(hints *wire.DiskHints) *wire.DiskHints {
	if hints == nil {
		return nil
	}
	h := *hints
	for _, text := range []*string{&h.DeviceName, &h.HCTL, &h.Model, &h.Vendor, &h.SerialNumber, &h.WWN, &h.WWNWithExtension, &h.WWNVendorExtension} {
		*text = strings.TrimSpace(*text)
	}
	if h == (wire.DiskHints{}) {
		return nil
	}
	return &h
}

// Check returns why the inspector that sent a report must not write, or nil.
func (r Request) Check(report wire.Report) error {
	chooses := choosesSafely(report)
	switch {
	case chooses && (report.TargetDisk == "" || report.TargetDiskError != ""):
		return errors.New(cmp.Or(report.TargetDiskError, "the inspector chose no disk"))
	case chooses && r.Name == "":
		return nil
	case r.Hints != nil:
		return errors.New("this inspector would ignore the host's spec.rootDeviceHints. Use this provider's inspector, or remove the hints and set targetDisk")
	case r.Name != "":
		// An inspector that does not find the name writes nothing, and says so.
		if named := find(report.Disks, r.Name); named != nil && report.TargetDisk != "" && find(report.Disks, report.TargetDisk) != named {
			return fmt.Errorf("the inspector would write %s, although targetDisk is %s. Use this provider's inspector", report.TargetDisk, r.Name)
		}
		if chooses {
			return nil
		}
		return r.checkLeftover(report)
	}
	return r.checkBlindChoice(report)
}

// checkLeftover is Check for an inspector that writes the named disk and disables no other.
func (r Request) checkLeftover(report wire.Report) error {
	if r.Last == nil || len(report.Disks) < 2 {
		return nil
	}
	named, last := find(report.Disks, cmp.Or(report.TargetDisk, r.Name)), lookalikes(report.Disks, *r.Last)
	isNamed := func(name string) bool { return path.Base(name) == path.Base(r.Name) }
	switch {
	case len(last) == 0:
		return nil
	case named == nil && (!isStable(r.Name) || slices.ContainsFunc(r.Last.StableNames, isNamed)):
		return nil
	case named != nil && slices.Contains(last, named) && (len(last) == 1 || named.Name == r.Last.Name):
		return nil
	}
	where := "is still on " + Describe(*last[0])
	switch {
	case onlyAName(*r.Last):
		where = "may still be on " + r.Last.Name
	case named == nil:
		where = "may still be on " + Describe(*r.Last)
	case len(last) > 1:
		where = "is still on " + Describe(*r.Last)
	}
	return fmt.Errorf("the last machine's OS %s, where this inspector would leave it to start. "+
		"Use this provider's inspector, or wipe that disk and remove the host's annotation %s", where, infrav1.OSDiskAnnotation)
}

// lookalikes returns the disks that may be the one on record.
func lookalikes(disks []wire.Disk, record wire.Disk) (like []*wire.Disk) {
	if onlyAName(record) {
		if found := find(disks, record.Name); found != nil {
			return []*wire.Disk{found}
		}
	}
	for i, disk := range disks {
		if onlyAName(record) && isStable(record.Name) && len(disk.StableNames) == 0 || !onlyAName(record) && !differ(record, disk) {
			like = append(like, &disks[i])
		}
	}
	return like
}

// onlyAName reports whether a record is of a disk that its report did not list.
func onlyAName(record wire.Disk) bool {
	return record.SizeGB == 0 && record.SerialNumber == "" && record.WWN == ""
}

func isStable(name string) bool { return strings.HasPrefix(name, "/dev/disk/") }

// checkBlindChoice is Check for an inspector that takes the smallest disk.
func (r Request) checkBlindChoice(report wire.Report) error {
	const remedy = "Set targetDisk, or use this provider's inspector"
	disk := r.Written(report)
	switch {
	case len(report.Disks) == 0:
		// It has nothing to write, and will say why.
		return nil
	case len(report.Disks) > 1 && (disk == nil || r.Last == nil || r.Last.SerialNumber == "" || !strings.EqualFold(disk.SerialNumber, r.Last.SerialNumber)):
		return fmt.Errorf("this inspector would overwrite the smallest of %d disks, whatever is on it. %s", len(report.Disks), remedy)
	case disk.Shared:
		return fmt.Errorf("%s is shared storage. %s", disk.Name, remedy)
	case r.Last != nil && differ(*r.Last, *disk):
		return fmt.Errorf("the disk that was last written, %s, is missing, and this inspector cannot tell whether %s is blank. %s",
			Describe(*r.Last), disk.Name, remedy)
	}
	return nil
}

// Misnames reports whether the server has disks, but not the one that is named.
func (r Request) Misnames(report wire.Report) bool {
	return r.Name != "" && len(report.Disks) > 0 && find(report.Disks, r.Name) == nil
}

// TakesDataDisk reports whether the run would write another disk than the last one did, and one
// that is not known to be blank.
func (r Request) TakesDataDisk(report wire.Report) bool {
	disk := find(report.Disks, cmp.Or(report.TargetDisk, r.Name))
	return disk != nil && r.Last != nil && disk.Contents != "blank" && !slices.Contains(lookalikes(report.Disks, *r.Last), disk)
}

// Written returns the disk that a successful run with this report has written, or
// nil if that is not known.
func (r Request) Written(report wire.Report) *wire.Disk {
	name := cmp.Or(report.TargetDisk, r.Name)
	stable := isStable(name)
	found := find(report.Disks, name)
	if found == nil && len(report.Disks) == 1 && (name == "" || stable) {
		found = &report.Disks[0]
	}
	switch {
	case found != nil:
		disk := found.DeepCopy()
		disk.Contents = "" // They are what it held before.
		return disk
	case stable:
		return &wire.Disk{Name: name, StableNames: []string{name}}
	case name != "":
		return &wire.Disk{Name: name}
	}
	return nil
}

func choosesSafely(report wire.Report) bool {
	return slices.Contains(report.Features, wire.FeatureDiskChoice)
}

// find returns the disk that has a name, or nil unless exactly one has it.
func find(disks []wire.Disk, name string) (found *wire.Disk) {
	if name == "" {
		return nil
	}
	// The directories may be left out.
	isName := func(other string) bool { return path.Base(other) == path.Base(name) }
	for i, disk := range disks {
		// An inspector may report no stable names, but udev ends a by-id name with the serial number.
		bySerial := len(disk.StableNames) == 0 && disk.SerialNumber != "" && strings.HasPrefix(name, "/dev/disk/by-id/") &&
			(strings.HasSuffix(name, "_"+disk.SerialNumber) || strings.HasSuffix(name, "-"+disk.SerialNumber))
		if !bySerial && !isName(disk.Name) && !slices.ContainsFunc(disk.StableNames, isName) {
			continue
		}
		if found != nil {
			return nil
		}
		found = &disks[i]
	}
	return found
}

// differ compares two disks by the best evidence that both have. Inspectors do not
// all report the same values.
func differ(a, b wire.Disk) bool {
	switch {
	case a.SerialNumber != "" && b.SerialNumber != "":
		return !strings.EqualFold(strings.TrimSpace(a.SerialNumber), strings.TrimSpace(b.SerialNumber))
	case a.WWN != "" && b.WWN != "":
		return !strings.EqualFold(a.WWN, b.WWN)
	}
	return a.SizeGB != b.SizeGB
}

// Last returns the disk on which an OS was last installed, or nil if none is known.
func Last(host *infrav1.PhysicalHost) *wire.Disk {
	var disk wire.Disk
	if json.Unmarshal([]byte(host.Annotations[infrav1.OSDiskAnnotation]), &disk) != nil || disk.Name == "" && disk.ID() == "" {
		return nil
	}
	return &disk
}

// Remember copies the OS disk of a Ready host from its status to its annotations,
// in memory. The caller is writing the host anyway.
func Remember(host *infrav1.PhysicalHost) {
	switch {
	case !lifecycle.Provisioned(&host.Status):
	case host.Status.OSDisk == nil:
		// An earlier run's disk must not be taken for this one's after a move.
		delete(host.Annotations, infrav1.OSDiskAnnotation)
	default:
		text, _ := json.Marshal(host.Status.OSDisk) // It holds only texts, numbers and booleans.
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.OSDiskAnnotation, string(text))
	}
}

// roomyGB holds any usual image. A smaller disk may have been passed over.
const roomyGB = 32

// Infer returns the disk of an install that has no record, or nil unless it is certain.
// Such an install went to the machine's targetDisk, or else to the first of the
// smallest disks that had room.
func Infer(report wire.Report, targetDisk string) *wire.Disk {
	if disk := (Request{Name: targetDisk}).Written(report); disk != nil || len(report.Disks) == 0 {
		return disk
	}
	smallest := slices.MinFunc(report.Disks, func(a, b wire.Disk) int { return cmp.Compare(a.SizeGB, b.SizeGB) })
	// The report's sizes are rounded, so only disks of one model are known to be equal.
	rival := func(d wire.Disk) bool { return d.SizeGB == smallest.SizeGB && d.Model != smallest.Model }
	if smallest.SizeGB < roomyGB || slices.ContainsFunc(report.Disks, rival) {
		return nil
	}
	return Request{Name: smallest.Name}.Written(report)
}
