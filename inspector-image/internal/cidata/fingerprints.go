package cidata

import (
	"io"
	"strings"
)

// The fingerprints of the image's partitions are stored in the volume's reserved
// sectors, where cloud-init does not look. Installed disks depend on this format.
const (
	listStart, listEnd = 1024, clusterSize
	listPrefix         = "partitions:"
)

// SetFingerprints records in a Volume which partitions came with the image. Any
// that do not fit will later count as added by someone else, and be preserved.
func SetFingerprints(volume []byte, fingerprints []string) {
	copy(volume[listStart:listEnd], listPrefix+strings.Join(fingerprints, " "))
}

// Fingerprints returns what SetFingerprints has recorded, or nil.
func Fingerprints(volume io.ReaderAt) []string {
	area := make([]byte, listEnd-listStart)
	_, _ = volume.ReadAt(area, listStart) // After an error the prefix is missing.
	if list, found := strings.CutPrefix(strings.TrimRight(string(area), "\x00"), listPrefix); found {
		return strings.Fields(list)
	}
	return nil
}
