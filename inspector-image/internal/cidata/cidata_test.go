package cidata

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/fat"
)

var host = wire.Params{Namespace: "default", Host: "007", ProviderID: "b7://default/007"}

func TestVolumeHoldsTheUserDataUnaltered(t *testing.T) {
	for _, size := range []int{1, 4095, 4096, 4097, 3 * 4096, 4 << 20} {
		userData := make([]byte, size)
		_, _ = rand.Read(userData)
		volume, err := Volume(host, userData, nil, 512)
		require.NoError(t, err)
		require.Len(t, volume, Size)

		label, files := disktest.ReadFAT(t, volume)
		assert.Equal(t, "cidata", label)
		assert.Len(t, files, 2)
		assert.Equal(t, "instance-id: \"default.007\"\nlocal-hostname: \"007\"\nprovider_id: \"b7://default/007\"\nprovider-id: \"b7://default/007\"\nhostname: \"007\"\n", files["meta-data"])
		assert.Equal(t, disktest.Digest(userData), disktest.Digest([]byte(files["user-data"])), "%d bytes", size)
		disktest.Run(t, "fsck.vfat", "-n", disktest.File(t, volume).Name())
	}
}

func TestLargeSectorsDescribeTheSameLayout(t *testing.T) {
	// The bytes in the volume, in a cluster, before the first table and in a table.
	layout := func(sectorSize int64) []int {
		volume, err := Volume(host, nil, nil, sectorSize)
		require.NoError(t, err)
		field := func(offset int) int { return int(binary.LittleEndian.Uint16(volume[offset:])) }
		sector := field(11)
		require.EqualValues(t, sectorSize, sector)
		return []int{field(19) * sector, int(volume[13]) * sector, field(14) * sector, field(22) * sector}
	}
	assert.Equal(t, layout(512), layout(4096))
}

func TestWhatCannotBeFormattedIsRefused(t *testing.T) {
	_, err := Volume(host, make([]byte, Size), nil, 512)
	assert.ErrorContains(t, err, "user-data do not fit")
	_, err = Volume(host, nil, nil, 520)
	assert.ErrorContains(t, err, "520-byte sectors")
}

// Package fat, fsck.vfat and blkid share no code with go-diskfs, which writes the volume.
func TestOtherReadersFindFilesWithLongNames(t *testing.T) {
	files := []file{
		{"network-config", []byte("version: 2\n")},
		{"network-config-with-the-same-short-name", bytes.Repeat([]byte("three clusters"), 800)},
	}
	for _, sectorSize := range []int{512, 1024, 2048, 4096} {
		volume, err := formatFAT(Label, sectorSize, files)
		require.NoError(t, err)

		system, err := fat.Open(bytes.NewReader(volume))
		require.NoError(t, err)
		entries, err := system.List(fat.File{})
		require.NoError(t, err)
		var found []file
		for _, entry := range entries {
			content, err := system.Read(entry)
			require.NoError(t, err)
			found = append(found, file{entry.Name, content})
		}
		assert.Equal(t, files, found)

		path := disktest.File(t, volume).Name()
		assert.Contains(t, disktest.Run(t, "fsck.vfat", "-n", "-l", path), "/network-config ")
		assert.Equal(t, Label, disktest.Run(t, "blkid", "-p", "-s", "LABEL", "-o", "value", path))
	}
}

// installedVolume is a volume as it is on disks that are already installed.
func installedVolume() []byte {
	volume := make([]byte, Size)
	for offset, data := range map[int]string{
		0: "\xeb\x3c\x90BESKAR7 \x00\x02\x08\x08\x00\x02\x80\x00\x00\x40\xf8\x08\x00\x20\x00\x40" + strings.Repeat("\x00", 9) +
			"\x80\x00\x29\xb9\xf0\xd1\x4bcidata     FAT12   \xcd\x18",
		0x01fe: "\x55\xaa",
		0x0400: "partitions:0a1b2c3d 4e5f6071",
		0x1000: "\xf8\xff\xff\xff\xff\xff",
		0x2000: "\xf8\xff\xff\xff\xff\xff",
		0x3000: "cidata     \x08\x00\x00\x00\x00!\x00!\x00\x00\x00\x00\x00!",
		0x3020: "Am\x00e\x00t\x00a\x00-\x00\x0f\x00\xd4d\x00a\x00t\x00a\x00\x00\x00\xff\xff\x00\x00\xff\xff\xff\xff",
		0x3040: "META-D~1    \x00\x00\x00\x00!\x00!\x00\x00\x00\x00\x00!\x00\x02\x00\x51",
		0x3060: "Au\x00s\x00e\x00r\x00-\x00\x0f\x00\xb0d\x00a\x00t\x00a\x00\x00\x00\xff\xff\x00\x00\xff\xff\xff\xff",
		0x3080: "USER-D~1    \x00\x00\x00\x00!\x00!\x00\x00\x00\x00\x00!\x00\x03\x00\x0e",
		0x4000: "instance-id: \"default.007\"\nlocal-hostname: \"007\"\nprovider_id: \"b7://default/007\"\n",
		0x5000: "#cloud-config\n",
	} {
		copy(volume[offset:], data)
	}
	return volume
}

func TestTheFormatOfInstalledDisksIsKept(t *testing.T) {
	installed, fingerprints := installedVolume(), []string{"0a1b2c3d", "4e5f6071"}
	assert.Equal(t, Label, fat.Label(bytes.NewReader(installed)))
	assert.Equal(t, "b7://default/007", Owner(bytes.NewReader(installed)))
	assert.Equal(t, fingerprints, Fingerprints(bytes.NewReader(installed)))

	volume, err := Volume(host, []byte("#cloud-config\n"), nil, 512)
	require.NoError(t, err)
	SetFingerprints(volume, fingerprints)
	// The serial number is random, and the root directory holds the time of formatting.
	copy(volume[39:43], installed[39:])
	copy(volume[0x3000:0x4000], installed[0x3000:])
	copy(installed[0x4051:], "provider-id: \"b7://default/007\"\nhostname: \"007\"\n") // Some installs lack Talos's keys.
	assert.Equal(t, disktest.Digest(installed), disktest.Digest(volume))
}
