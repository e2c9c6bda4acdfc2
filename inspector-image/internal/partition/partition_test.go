package partition_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/diskfs/go-diskfs/partition/mbr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

const mib = disktest.MiB

func add(image []byte, diskSize int64, sectorSize int) (partition.Plan, error) {
	geometry := partition.Geometry{Size: diskSize, SectorSize: int64(sectorSize)}
	return partition.AddFAT(image[:min(mib, len(image))], geometry, "cidata", 8*mib)
}

// written returns a disk with the image on it, and the plan carried out.
func written(t *testing.T, image []byte, diskSize int64, sectorSize int) *os.File {
	t.Helper()
	plan, err := add(image, diskSize, sectorSize)
	require.NoError(t, err)
	disk := disktest.File(t, image)
	require.NoError(t, disk.Truncate(diskSize))
	for _, write := range append(plan.Backup, partition.Write{Data: plan.Head}) {
		_, err := disk.WriteAt(write.Data, write.Offset)
		require.NoError(t, err)
	}
	return disk
}

func TestGPT(t *testing.T) {
	const diskSize = 32*mib + 64<<10
	for _, sector := range []int{512, 4096} {
		t.Run(fmt.Sprint(sector, "-byte sectors"), func(t *testing.T) {
			image := disktest.GPTImage(t, sector)
			before, err := gpt.Read(disktest.File(t, image), sector, sector)
			require.NoError(t, err)
			disk := written(t, image, diskSize, sector)

			table, err := gpt.Read(disk, sector, sector)
			require.NoError(t, err)
			assert.False(t, table.RecoveredFromBackup)
			assert.NoError(t, table.Verify(disk, diskSize))
			assert.Equal(t, before.GUID, table.GUID)
			require.Len(t, table.Partitions, 2)
			assert.Equal(t, before.Partitions[0], table.Partitions[0])
			added := table.Partitions[1]
			assert.Equal(t, "cidata", added.Name)
			assert.Equal(t, gpt.MicrosoftBasicData, added.Type)
			assert.Equal(t, []int64{24 * mib, 8 * mib}, []int64{added.GetStart(), added.GetSize()})

			content := disktest.Content(t, disk.Name())
			assert.Equal(t, image[:446], content[:446], "the boot code")
			assert.EqualValues(t, diskSize/sector-1, binary.LittleEndian.Uint32(content[446+12:]), "the protective MBR")
			assert.Equal(t, make([]byte, sector), content[len(image)-sector:len(image)], "the image's own backup")

			_, err = disk.WriteAt(make([]byte, mib-sector), int64(sector))
			require.NoError(t, err)
			backup, err := gpt.Read(disk, sector, sector)
			require.NoError(t, err)
			assert.True(t, backup.RecoveredFromBackup)
			assert.Equal(t, table.Partitions, backup.Partitions)
		})
	}
}

func TestMBR(t *testing.T) {
	image := disktest.MBRImage(t)
	disk := written(t, image, 32*mib, 512)

	table, err := mbr.Read(disk, 512, 512)
	require.NoError(t, err)
	added := table.Partitions[1]
	assert.Equal(t, mbr.Fat12, added.Type)
	assert.False(t, added.Bootable)
	assert.Equal(t, []int64{23 * mib, 8 * mib}, []int64{added.GetStart(), added.GetSize()})
	assert.Equal(t, image[:462], disktest.Content(t, disk.Name())[:462], "the boot code and the first partition")
}

func TestDisksBeyondTheReachOfAnMBR(t *testing.T) {
	const diskSize = 16 << 40
	plan, err := add(disktest.MBRImage(t), diskSize, 512)
	require.NoError(t, err)
	assert.EqualValues(t, 2<<40-9*mib, plan.Start)

	plan, err = add(disktest.GPTImage(t, 512), diskSize, 512)
	require.NoError(t, err)
	assert.EqualValues(t, diskSize-9*mib, plan.Start)
	assert.EqualValues(t, uint32(math.MaxUint32), binary.LittleEndian.Uint32(plan.Head[446+12:]))
}

func patched(image []byte, offset int, data ...byte) []byte {
	image = slices.Clone(image)
	copy(image[offset:], data)
	return image
}

// resealed gives a changed GPT header its right checksum.
func resealed(image []byte) []byte {
	header := image[512 : 512+92]
	clear(header[16:20])
	binary.LittleEndian.PutUint32(header[16:], crc32.ChecksumIEEE(header))
	return image
}

func TestAHybridMBRIsKept(t *testing.T) {
	image := patched(disktest.GPTImage(t, 512), 462, disktest.MBRImage(t)[446:462]...)
	plan, err := add(image, 32*mib, 512)
	require.NoError(t, err)
	assert.Equal(t, image[:512], plan.Head[:512])
}

func TestAWrongPointerToTheBackupErasesNoData(t *testing.T) {
	image := resealed(patched(disktest.GPTImage(t, 512), 512+32, 0, 0x10, 0, 0)) // Sector 4096, in the partition.
	content := disktest.Content(t, written(t, image, 32*mib, 512).Name())
	assert.Equal(t, disktest.Digest(image[mib:3*mib]), disktest.Digest(content[mib:3*mib]))
}

func TestUnusableTablesAreRejected(t *testing.T) {
	withGPT, withMBR := disktest.GPTImage(t, 512), disktest.MBRImage(t)
	fullGPT := patched(withGPT, 512+80, 1, 0, 0, 0)
	binary.LittleEndian.PutUint32(fullGPT[512+88:], crc32.ChecksumIEEE(fullGPT[1024:1024+128]))

	for name, c := range map[string]struct {
		image    []byte
		diskSize int64
		want     string
	}{
		"a few bytes":        {[]byte("oops"), 32 * mib, "no partition table"},
		"zeros":              {make([]byte, mib), 32 * mib, "no partition table"},
		"bare FAT":           {patched(make([]byte, mib), 510, 0x55, 0xaa), 32 * mib, "no partition table"},
		"boot code as table": {patched(withMBR, 446, []byte("Press any key")...), 32 * mib, "no partition table"},
		"full MBR":           {patched(withMBR, 446, slices.Repeat(withMBR[446:462], 4)...), 32 * mib, "all four partitions"},
		"full GPT":           {resealed(fullGPT), 32 * mib, "all entries"},
		"MBR, small disk":    {withMBR, 11 * mib, "take 3 MiB, and it has room for 2 MiB"},
		"GPT, small disk":    {withGPT, 11 * mib, "take 3 MiB, and it has room for 2 MiB"},
		"other sector size":  {disktest.GPTImage(t, 4096), 32 * mib, "made for 4096-byte sectors"},
		"no GPT header":      {withGPT[:512], 32 * mib, "damaged"},
		"bad header":         {patched(withGPT, 512+40, 0xff), 32 * mib, "damaged"},
		"bad entry":          {patched(withGPT, 1024+60, 0xff), 32 * mib, "damaged"},
		"huge header":        {patched(withGPT, 512+14, 0xff), 32 * mib, "damaged"},
		"entries of no size": {resealed(patched(withGPT, 512+84, 0)), 32 * mib, "damaged"},
		"entries far away":   {resealed(patched(withGPT, 512+79, 0xff)), 32 * mib, "does not lie within"},
	} {
		_, err := add(c.image, c.diskSize, 512)
		assert.ErrorContains(t, err, c.want, name)
	}
}

func TestFingerprintsMatchThoseOnInstalledDisks(t *testing.T) {
	for want, script := range map[string][]string{
		"5d98a413": {"label: gpt", "start=2048, size=2048, uuid=01234567-89AB-4DEF-8123-456789ABCDEF"},
		"de3fd51f": {"label: dos", "start=2048, size=2048"},
	} {
		table, err := partition.Read(disktest.Partitioned(t, 4*mib, script...), 512)
		require.NoError(t, err)
		assert.Equal(t, want, table.Fingerprint(table.First()))
	}
}
