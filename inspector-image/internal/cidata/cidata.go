// Package cidata makes the file system from which cloud-init's NoCloud source
// reads a host's identity and user-data.
package cidata

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/fat"
)

const (
	// Label is how cloud-init finds the file system.
	Label = "cidata"
	// Size, in bytes, is twice the largest user-data that a host accepts.
	Size = 8 << 20
)

// Volume returns all Size bytes of the file system, so writing it overwrites any secrets
// of an earlier one. sectorSize is the disk's.
func Volume(host wire.Params, userData []byte, sectorSize int64) ([]byte, error) {
	// Quoted, or YAML would take a host named "007" or "no" for something else.
	metaData := fmt.Appendf(nil, "instance-id: %q\nlocal-hostname: %q\nprovider_id: %q\n",
		host.Namespace+"."+host.Host, host.Host, host.ProviderID)
	return formatFAT(int(sectorSize), []file{
		{"meta-data", metaData},
		{"user-data", userData},
	})
}

var providerIDLine = regexp.MustCompile(`(?m)^provider_id: "(b7://[!#-~]{1,512})"$`)

// Owner returns the provider ID in a volume that Volume made, and "" for any other.
func Owner(volume io.ReaderAt) string {
	system, err := fat.Open(volume)
	if err != nil {
		return ""
	}
	files, _ := system.List(fat.File{}) // An unreadable volume has no owner.
	for _, file := range files {
		if file.Name != "meta-data" {
			continue
		}
		metaData, _ := system.Read(file)
		if match := providerIDLine.FindSubmatch(metaData); match != nil {
			return string(match[1])
		}
	}
	return ""
}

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

// The install's ID is stored before the fingerprints. Installed disks depend on this format.
const (
	installStart  = 512
	installPrefix = "install:"
)

// SetInstallID records in a Volume which install it belongs to.
func SetInstallID(volume []byte, id string) {
	copy(volume[installStart:listStart], installPrefix+id)
}

// InstallID returns what SetInstallID has recorded, or "".
func InstallID(volume io.ReaderAt) string {
	area := make([]byte, listStart-installStart)
	_, _ = volume.ReadAt(area, installStart) // After an error the prefix is missing.
	if id, found := strings.CutPrefix(strings.TrimRight(string(area), "\x00"), installPrefix); found {
		return id
	}
	return ""
}
