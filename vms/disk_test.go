package vms

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

const testDiskSize = 8 << 30

func diskWith(t *testing.T, writes map[int64]string) DiskContent {
	t.Helper()
	disk, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	require.NoError(t, err)
	defer disk.Close()
	require.NoError(t, disk.Truncate(testDiskSize))
	for offset, data := range writes {
		_, err := disk.WriteAt([]byte(data), offset)
		require.NoError(t, err)
	}
	content, err := readDisk(t.Context(), disk.Name())
	require.NoError(t, err)
	return content
}

func TestTheChecksumFollowsTheBytesAlone(t *testing.T) {
	sum := func(writes map[int64]string) string { return diskWith(t, writes).Checksum }
	assert.Equal(t, sum(nil), sum(map[int64]string{5 << 30: "\x00\x00"}), "written zeros are as a hole")
	assert.Equal(t, sum(map[int64]string{70000: "a"}), sum(map[int64]string{70000: "a"}))
	sums := map[string]bool{}
	for _, writes := range []map[int64]string{nil, {0: "a"}, {0: "b"}, {sumBlock: "a"}, {0: "a", testDiskSize - 1: "a"}} {
		sums[sum(writes)] = true
	}
	assert.Len(t, sums, 5)
}

func TestAnyPartitionTableCountsAsBootable(t *testing.T) {
	assert.False(t, diskWith(t, map[int64]string{1 << 20: "EFI PART"}).Bootable)
	assert.True(t, diskWith(t, map[int64]string{510: "\x55\xaa"}).Bootable)
	assert.True(t, diskWith(t, map[int64]string{512: "EFI PART"}).Bootable)
	assert.True(t, diskWith(t, map[int64]string{testDiskSize - 512: "EFI PART"}).Bootable)
}

func TestAnyDiskCanBeRead(t *testing.T) {
	server, sectors := &Server{}, make([]byte, sumBlock)
	for _, signature := range []string{"", "\x55\xaa"} {
		copy(sectors[sectorSize-2:], signature)
		path := filetest.Write(t, t.TempDir()+"/disk", string(sectors))
		server.disks = append(server.disks, hypervisor.Disk{Path: path})
	}
	first, err := server.ReadDisk(t.Context())
	require.NoError(t, err)
	second, err := server.ReadNthDisk(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, []bool{false, true}, []bool{first.Bootable, second.Bootable})
	_, err = server.ReadNthDisk(t.Context(), 2)
	assert.ErrorContains(t, err, "no disk 2; choose from 0 to 1")
}

func TestADiskIsBlankOnlyIfEveryByteIsZero(t *testing.T) {
	assert.True(t, diskWith(t, nil).Blank)
	assert.True(t, diskWith(t, map[int64]string{5 << 30: "\x00"}).Blank)
	assert.False(t, diskWith(t, map[int64]string{0: "\x00", testDiskSize / 2: "a"}).Blank)
	assert.False(t, diskWith(t, map[int64]string{testDiskSize - 1: "a"}).Blank)
}

func TestOnlyVirtioDisksCanBeStalled(t *testing.T) {
	assert.NoError(t, (&Server{disks: []hypervisor.Disk{{}}}).CheckStall())
	assert.ErrorContains(t, (&Server{disks: []hypervisor.Disk{{}, {Bus: hypervisor.SATA}}}).CheckStall(), "only virtio")
}
