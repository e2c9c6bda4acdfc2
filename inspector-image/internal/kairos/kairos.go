// Package kairos gives a Kairos image its configuration and provider ID, as files
// in the image's COS_OEM file system.
package kairos

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/ext"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

// Label is that of the file system that Kairos mounts on /oem.
const Label = "COS_OEM"

// The offsets of an ext superblock in its file system, and of two of its fields.
const (
	superblock      = 1024
	superblockMagic = 56
	superblockLabel = 120
	labelSize       = 16
)

// Find returns the first partition of an image that holds an ext file system with
// the Label. The image may end before its partitions do.
func Find(image io.ReaderAt, plan partition.Plan) (oem partition.Extent, found bool, err error) {
	block := make([]byte, superblockLabel+labelSize)
	for extent, err := range plan.Partitions(image) {
		if err == nil {
			_, err = image.ReadAt(block, extent.Start+superblock)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return oem, false, err
		}
		label, _, _ := bytes.Cut(block[superblockLabel:], []byte{0})
		if bytes.HasPrefix(block[superblockMagic:], []byte("\x53\xef")) && string(label) == Label {
			return extent, true, nil
		}
	}
	return oem, false, nil
}

var providerIDForm = regexp.MustCompile(`^b7://[!-~]{1,512}$`)

// Owner returns the provider ID that Inject left in a file system, or "".
func Owner(oem io.ReaderAt) string {
	id, _ := ext.ReadFile(oem, providerIDFile) // An unreadable file system has no owner.
	return string(providerIDForm.Find(bytes.TrimSpace(id)))
}
