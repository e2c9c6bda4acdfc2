// Package bootmediumtest makes base images for tests.
package bootmediumtest

import (
	"encoding/binary"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/bootmedium"
)

const (
	sectorSize                               = 2048
	volumeSector, rootSector, settingsSector = 16, 17, 18
	rootRecord                               = 156
)

// Base returns a base image that boots nothing. After the placeholder come the given
// number of bytes, which stand for a kernel.
func Base(payload int) []byte {
	image := make([]byte, settingsSector*sectorSize)
	copy(image[volumeSector*sectorSize:], "\x01CD001\x01")
	copy(image[volumeSector*sectorSize+rootRecord:], record("\x00", rootSector, sectorSize))
	copy(image[rootSector*sectorSize:], record(strings.ToUpper(bootmedium.SettingsFile)+";1", settingsSector, bootmedium.SettingsSize))
	image = append(image, bootmedium.Placeholder()...)
	for i := range payload {
		image = append(image, byte(i%251)) // A prime, so that a read at the wrong offset shows.
	}
	return image
}

// record is an ISO 9660 directory record.
func record(name string, sector, size uint32) []byte {
	r := make([]byte, 33, 33+len(name))
	r[0], r[32] = byte(cap(r)), byte(len(name))
	binary.LittleEndian.PutUint32(r[2:], sector)
	binary.LittleEndian.PutUint32(r[10:], size)
	return append(r, name...)
}
