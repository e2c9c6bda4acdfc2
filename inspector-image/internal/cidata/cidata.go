// Package cidata makes the file system from which an OS reads its identity, user-data and
// network settings: NoCloud's cidata volume, or OpenStack's config drive.
package cidata

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/fat"
	"github.com/beskar7-lab/beskar7/internal/ignition"
	"github.com/beskar7-lab/beskar7/internal/nocloud"
)

const (
	// Label is how cloud-init finds a NoCloud volume.
	Label = "cidata"
	// Size, in bytes, is twice the largest user-data that a host accepts.
	Size = 8 << 20
)

// SourceFor returns the data source for userData. wanted may be empty.
func SourceFor(wanted wire.DataSource, userData []byte) (wire.DataSource, error) {
	switch forIgnition := ignition.Version(userData) != ""; {
	case wanted == wire.ConfigDrive, wanted == "" && forIgnition:
		return wire.ConfigDrive, nil
	case wanted != "" && wanted != wire.NoCloud:
		return "", fmt.Errorf("this inspector does not know the data source %q; use the one of the manager's release", wanted)
	case forIgnition:
		return "", errors.New("the bootstrap data are for Ignition, which does not read NoCloud; remove the machine's dataSource")
	}
	return wire.NoCloud, nil
}

// LabelOf returns the label of a data source's volume.
func LabelOf(source wire.DataSource) string {
	if source == wire.ConfigDrive {
		return ConfigDriveLabel
	}
	return Label
}

// Volume returns all Size bytes of the file system for host.DataSource, so writing it overwrites
// any secrets of an earlier one. networkConfig may be empty. sectorSize is the disk's.
func Volume(host wire.Params, userData, networkConfig []byte, sectorSize int64) ([]byte, error) {
	if host.DataSource == wire.ConfigDrive {
		return configDrive(host, userData, networkConfig, int(sectorSize))
	}
	files := []file{{"meta-data", nocloud.MetaData(host)}, {"user-data", userData}}
	if len(networkConfig) > 0 {
		files = append(files, file{"network-config", networkConfig})
	}
	return formatFAT(Label, int(sectorSize), files)
}

var providerIDLine = regexp.MustCompile(`(?m)^provider_id: "(b7://[!#-~]{1,512})"$`)

// Owner returns the provider ID in a NoCloud volume that Volume made, and "" for any other.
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
	copy(volume[installStart:ownerStart-1], installPrefix+id)
}

// InstallID returns what SetInstallID has recorded, or "".
func InstallID(volume io.ReaderAt) string {
	return readField(volume, installStart, listStart, installPrefix)
}

// readField returns the text behind prefix, up to the first zero.
func readField(volume io.ReaderAt, start, end int64, prefix string) string {
	area := make([]byte, end-start)
	_, _ = volume.ReadAt(area, start) // After an error the prefix is missing.
	text, _, _ := strings.Cut(string(area), "\x00")
	if value, found := strings.CutPrefix(text, prefix); found {
		return value
	}
	return ""
}
