package diskscan_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

const mib, size = disktest.MiB, 4 * disktest.MiB

func read(t *testing.T, disk []byte) diskscan.Contents {
	t.Helper()
	found, err := diskscan.Read(bytes.NewReader(disk), partition.Geometry{Size: int64(len(disk)), SectorSize: 512})
	require.NoError(t, err)
	return found
}

// zerosWith is a disk of zeros but for the given bytes.
func zerosWith(signatures map[int]string) []byte {
	disk := make([]byte, size)
	for offset, text := range signatures {
		copy(disk[offset:], text)
	}
	return disk
}

func TestOnlyADiskWithNothingOnItIsBlank(t *testing.T) {
	withGPT := disktest.Partitioned(t, size, "label: gpt", "1MiB,1MiB")
	for _, c := range []struct {
		want string
		disk []byte
	}{
		{"blank", zerosWith(nil)},
		{"blank", bytes.Repeat([]byte{0xff}, size)},
		{"blank", zerosWith(map[int]string{2 * mib: "what a failed write left"})},
		{"unknown data", zerosWith(map[int]string{mib - 1: "x"})},
		{"unknown data", zerosWith(map[int]string{size - 1: "x"})},
		{"GPT", disktest.Partitioned(t, size, "label: gpt")},
		{"MBR", disktest.Partitioned(t, size, "label: dos")},
		{"GPT", slices.Concat(withGPT[:512], make([]byte, size-512))},
		{"the backup of a GPT", slices.Concat(make([]byte, mib), withGPT[mib:])},
		{`LVM "vg0"`, zerosWith(map[int]string{512: "LABELONE", 536: "LVM2 001", 4096 + 41: "\x02", 4096 + 512: "vg0 {\n"})},
		{"RAID", zerosWith(map[int]string{4096: "\xfc\x4e\x2b\xa9"})},
		{"RAID", zerosWith(map[int]string{size - 8192: "\xfc\x4e\x2b\xa9"})},
		{"RAID", zerosWith(map[int]string{size - 1024: "Intel Raid ISM Cfg Sig. 1.0"})},
		{"LUKS", zerosWith(map[int]string{0: "LUKS\xba\xbe\x00\x01aes"})},
		{"ZFS", zerosWith(map[int]string{size - 128<<10: "\x0c\xb1\xba"})},
		{"Ceph", zerosWith(map[int]string{0: "bluestore block device\n"})},
		{`xfs "logs"`, zerosWith(map[int]string{0: "XFSB", 108: "logs"})},
		{"VMFS", zerosWith(map[int]string{mib: "\x0d\xd0\x01\xc0"})},
		{"GPT: GPFS", disktest.Partitioned(t, size, "label: gpt", "1MiB,1MiB,37AFFC90-EF7D-4E96-91C3-2D7AE055B174")},
	} {
		found := read(t, c.disk)
		assert.Equal(t, c.want, found.String())
		assert.Equal(t, c.want == "blank", found.Blank, c.want)
		assert.Equal(t, c.want == "VMFS" || c.want == "GPT: GPFS", found.Clustered() != "", c.want)
	}
}

func TestLabelsAndUUIDsAreThoseOfBlkid(t *testing.T) {
	for kind, command := range map[string][]string{
		"ext": {"mke2fs", "-qF", "-L", "one"}, "vfat": {"mkfs.vfat", "-n", "TWO"}, "swap": {"mkswap", "-L", "three"},
	} {
		disk := disktest.After(t, zerosWith(nil), "", command...)
		blkid := func(tag string) string {
			return disktest.Run(t, "blkid", "-p", "-s", tag, "-o", "value", disktest.File(t, disk).Name())
		}
		found := read(t, disk)
		assert.Equal(t, []diskscan.Volume{{Extent: partition.Extent{Size: size}, Kind: kind, Label: blkid("LABEL"), UUID: blkid("UUID")}}, found.Volumes)
		assert.False(t, found.BootCode, "%s: what mkfs puts in a boot sector starts no OS", kind)
		assert.True(t, read(t, disktest.After(t, disk, "", "wipefs", "--all", "--force")).Blank, kind)
	}
}

func TestATableThatWipefsHasErasedIsGone(t *testing.T) {
	for _, label := range []string{"gpt", "dos"} {
		disk := disktest.Partitioned(t, size, "label: "+label, "1MiB,1MiB")
		assert.True(t, read(t, disktest.After(t, disk, "", "wipefs", "--all", "--force")).Blank, label)
	}
}

func TestAnInstallNamesItsHost(t *testing.T) {
	const id = "b7://ns/h"
	files := map[string]string{"90_own.yaml": "", "beskar7/provider-id": id}
	seed, err := cidata.Volume(wire.Params{ProviderID: id}, []byte(`provider_id: "b7://ns/other"`), nil, 512)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		volume []byte
		want   string
	}{
		"cidata":             {seed, id},
		"ext2":               {disktest.OEM(t, "ext2", files), id},
		"ext4":               {disktest.OEM(t, "ext4", files), id},
		"ext4, large blocks": {disktest.Ext(t, 2*mib, "-t", "ext4", "-b", "4096", "-L", "COS_OEM", "-d", disktest.Tree(t, files)), id},
		"ext4, inline data":  {disktest.Ext(t, 2*mib, "-t", "ext4", "-I", "256", "-O", "inline_data", "-L", "COS_OEM", "-d", disktest.Tree(t, files)), id},
		"another's Kairos":   {disktest.OEM(t, "ext4", nil), ""},
		"another label":      {disktest.Ext(t, 2*mib, "-L", "backup", "-d", disktest.Tree(t, files)), ""},
	} {
		disk := disktest.Partitioned(t, 12*mib, "label: dos", "1MiB,10MiB,E", "2MiB,8MiB")
		copy(disk[2*mib:], c.volume)
		assert.Equal(t, c.want, read(t, disk).Owner, name)
	}
	assert.Empty(t, read(t, seed).Owner, "the inspector makes no disk without a table")
}

func TestADiskThatEndsEarlyIsUnreadable(t *testing.T) {
	found, err := diskscan.Read(bytes.NewReader(make([]byte, 2*mib)), partition.Geometry{Size: size, SectorSize: 512})
	require.Error(t, err)
	assert.False(t, found.Blank)
	assert.Equal(t, "unreadable", found.String())
}
