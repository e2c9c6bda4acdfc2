package osdisk

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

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
