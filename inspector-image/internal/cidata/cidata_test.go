package cidata_test

import (
	"crypto/rand"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

var host = wire.Params{Namespace: "default", Host: "007", ProviderID: "b7://default/007"}

func TestVolumeHoldsTheUserDataUnaltered(t *testing.T) {
	for _, size := range []int{1, 4095, 4096, 4097, 3 * 4096, 4 << 20} {
		userData := make([]byte, size)
		_, _ = rand.Read(userData)
		volume, err := cidata.Volume(host, userData, 512)
		require.NoError(t, err)
		require.Len(t, volume, cidata.Size)

		label, files := disktest.ReadFAT(t, volume)
		assert.Equal(t, "cidata", label)
		assert.Len(t, files, 2)
		assert.Equal(t, "instance-id: \"default.007\"\nlocal-hostname: \"007\"\nprovider_id: \"b7://default/007\"\n", files["meta-data"])
		assert.Equal(t, disktest.Digest(userData), disktest.Digest([]byte(files["user-data"])), "%d bytes", size)
		disktest.Run(t, "fsck.vfat", "-n", disktest.File(t, volume).Name())
	}
}

func TestLargeSectorsDescribeTheSameLayout(t *testing.T) {
	// The bytes in the volume, in a cluster, before the first table and in a table.
	layout := func(sectorSize int64) []int {
		volume, err := cidata.Volume(host, nil, sectorSize)
		require.NoError(t, err)
		field := func(offset int) int { return int(binary.LittleEndian.Uint16(volume[offset:])) }
		sector := field(11)
		require.EqualValues(t, sectorSize, sector)
		return []int{field(19) * sector, int(volume[13]) * sector, field(14) * sector, field(22) * sector}
	}
	assert.Equal(t, layout(512), layout(4096))
}

func TestWhatCannotBeFormattedIsRefused(t *testing.T) {
	_, err := cidata.Volume(host, make([]byte, cidata.Size), 512)
	assert.ErrorContains(t, err, "user-data do not fit")
	_, err = cidata.Volume(host, nil, 520)
	assert.ErrorContains(t, err, "520-byte sectors")
}
