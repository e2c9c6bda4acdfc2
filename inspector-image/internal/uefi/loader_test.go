package uefi_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

const fallback = `\EFI\BOOT\BOOTX64.EFI`

func search(image []byte, sectorSize int64) (uefi.Loader, error) {
	table, err := partition.Read(image, sectorSize)
	if err != nil {
		return uefi.Loader{}, err
	}
	return uefi.FindLoader(bytes.NewReader(image), table)
}

func find(t *testing.T, image []byte) uefi.Loader {
	t.Helper()
	loader, err := search(image, 512)
	require.NoError(t, err)
	return loader
}

func gptImage(t *testing.T, files ...string) []byte {
	t.Helper()
	return disktest.UEFIImage(t, disktest.FAT(t, 12, files...))
}

func mbrImage(t *testing.T) []byte {
	t.Helper()
	image := disktest.Partitioned(t, 4*disktest.MiB, "label: dos", "label-id: 0x11223344", "start=2048, size=2048, type=83", "start=4096, size=4096, type=ef")
	copy(image[2*disktest.MiB:], disktest.FAT(t, 12, disktest.FallbackLoader))
	return image
}

func TestTheBestLoaderIsChosen(t *testing.T) {
	for want, files := range map[string][]string{
		fallback:                           {"/EFI/debian/shimx64.efi", disktest.FallbackLoader},
		`\EFI\rocky\shimx64.efi`:           {disktest.FallbackLoader, "/EFI/rocky/grubx64.efi", "/EFI/rocky/shimx64.efi"},
		`\EFI\boot\bootx64.efi`:            {"/efi/boot/bootx64.efi"},
		`\EFI\ubuntu\shimx64.efi`:          {"/EFI/ubuntu/grubx64.efi", "/EFI/ubuntu/shimx64.efi", "/EFI/BOOT/BOOTAA64.EFI"},
		`\EFI\opensuse-leap\grubx64.efi`:   {"/EFI/opensuse-leap/grubx64.efi"},
		`\EFI\systemd\systemd-bootx64.efi`: {"/EFI/systemd/systemd-bootx64.efi"},
	} {
		assert.Equal(t, want+" on partition 1", find(t, gptImage(t, files...)).String())
	}
}

func TestADirectoryOfManyClustersIsReadInEachKindOfFAT(t *testing.T) {
	var files []string
	for i := range 100 {
		files = append(files, fmt.Sprintf("/EFI/BOOT/%03d-is-a-module.mod", i))
	}
	for _, bits := range []int{12, 16, 32} {
		image := disktest.UEFIImage(t, disktest.FAT(t, bits, append(files, disktest.FallbackLoader)...))
		assert.Equal(t, fallback+" on partition 1", find(t, image).String(), "FAT%d", bits)
	}
}

func TestAnEmptySystemPartitionIsPassedOverOnADiskOfLargeSectors(t *testing.T) {
	const sector, size = 4096, 5 * disktest.MiB
	disk := disktest.File(t, make([]byte, size))
	table := gpt.Table{LogicalSectorSize: sector, PhysicalSectorSize: sector, ProtectiveMBR: true, Partitions: []*gpt.Partition{
		{Index: 1, Type: gpt.EFISystemPartition, Start: disktest.MiB / sector, Size: disktest.MiB},
		{Index: 15, Type: gpt.EFISystemPartition, Start: 2 * disktest.MiB / sector, Size: 2 * disktest.MiB},
	}}
	require.NoError(t, table.Write(disk, size))
	_, err := disk.WriteAt(disktest.FAT(t, 12, disktest.FallbackLoader), 2*disktest.MiB)
	require.NoError(t, err)

	loader, err := search(disktest.Content(t, disk.Name()), sector)
	require.NoError(t, err)
	assert.Equal(t, fallback+" on partition 15", loader.String())
}

func TestADiskWithoutALoaderIsExplained(t *testing.T) {
	hugeTable := gptImage(t, disktest.FallbackLoader)
	binary.LittleEndian.PutUint32(hugeTable[512+80:], 1<<31)
	for want, image := range map[string][]byte{
		"no EFI system partition; use one that boots by UEFI": disktest.GPTImage(t, 512),
		"the image has no EFI system partition":               disktest.MBRImage(t),
		"partition 1: it holds no FAT file system":            disktest.UEFIImage(t, make([]byte, disktest.MiB)),
		"install a boot loader in the image":                  gptImage(t, "/EFI/BOOT/BOOTX64.EFI/directory", "/boot/bootx64.efi"),
		"its GPT is damaged":                                  hugeTable,
		"partition 1: cannot read byte 0":                     gptImage(t, disktest.FallbackLoader)[:disktest.MiB],
		"it has no partition table":                           nil,
	} {
		_, err := search(image, 512)
		assert.ErrorContains(t, err, want)
	}
}

func TestADirectoryWhoseClustersLoopIsReadOnlyUpToALimit(t *testing.T) {
	volume := disktest.FAT(t, 16, disktest.FallbackLoader)
	table := volume[512*int(binary.LittleEndian.Uint16(volume[14:])):]
	for cluster := range uint16(8) {
		binary.LittleEndian.PutUint16(table[2*cluster:], cluster)
	}
	assert.Equal(t, fallback+" on partition 1", find(t, disktest.UEFIImage(t, volume)).String())
}

func TestNoDamagedByteCrashesTheSearch(t *testing.T) {
	image := gptImage(t, "/EFI/systemd/systemd-bootx64.efi")
	found := 0
	for _, start := range []int{0, disktest.MiB} {
		for i := start; i < start+2048; i++ {
			original := image[i]
			for _, image[i] = range []byte{0, 2, 0xff} {
				if _, err := search(image, 512); err == nil {
					found++
				}
			}
			image[i] = original
		}
	}
	assert.Positive(t, found, "most bytes do not matter")
	assert.Less(t, found, 2*2048*3, "some do")
}
