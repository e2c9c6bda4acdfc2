package disktest

import (
	"fmt"
	"os"
	"path"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem"
	"github.com/diskfs/go-diskfs/filesystem/fat12"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
	"github.com/stretchr/testify/require"
)

const (
	// ESPGUID is that of a UEFIImage's partition.
	ESPGUID = "01234567-89ab-4def-8123-456789abcdef"
	// FallbackLoader is where firmware looks for a loader by itself.
	FallbackLoader = "/EFI/BOOT/BOOTX64.EFI"
)

// FAT returns a FAT12, FAT16 or FAT32 file system that holds empty files.
func FAT(t *testing.T, bits int, files ...string) []byte {
	t.Helper()
	size := map[int]int64{12: 2, 16: 16, 32: 40}[bits] * MiB
	f := File(t, make([]byte, size))
	var system filesystem.FileSystem
	var err error
	switch storage := file.New(f, false); bits {
	case 12:
		system, err = fat12.Create(storage, size, 0, 512, "ESP", true)
	case 16:
		system, err = fat16.Create(storage, size, 0, 512, "ESP", true)
	default:
		system, err = fat32.Create(storage, size, 0, 512, "ESP", true)
	}
	require.NoError(t, err)
	for _, name := range files {
		require.NoError(t, system.Mkdir(path.Dir(name)))
		made, err := system.OpenFile(name, os.O_CREATE|os.O_RDWR)
		require.NoError(t, err)
		require.NoError(t, made.Close())
	}
	return Content(t, f.Name())
}

// UEFIImage returns a GPT disk whose one partition is an EFI system partition.
func UEFIImage(t *testing.T, volume []byte) []byte {
	t.Helper()
	image := Partitioned(t, len(volume)+2*MiB,
		"label: gpt", fmt.Sprintf("start=2048, size=%d, type=U, uuid=%s", len(volume)/512, ESPGUID))
	copy(image[MiB:], volume)
	return image
}
