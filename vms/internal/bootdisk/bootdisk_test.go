package bootdisk

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

var bootCode = bytes.Repeat([]byte{0x90}, 440)

// build writes a disk with a 2 MiB kernel, with a script in place of each tool.
func build(t *testing.T, rootSize int64, script string) (image string, rootOffset int64, err error) {
	t.Helper()
	dir, tool := t.TempDir(), &fstest.MapFile{Data: []byte("#!/bin/sh\n" + script), Mode: 0o755}
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"files/vmlinuz":                                      {Data: make([]byte, 2<<20)},
		"tools/usr/lib/SYSLINUX/gptmbr.bin":                  {Data: bootCode},
		"files/initrd.img":                                   {},
		"tools/usr/lib/systemd/boot/efi/systemd-bootx64.efi": {},
		"tools/usr/bin/mformat":                              tool,
		"tools/usr/bin/mcopy":                                tool,
		"tools/usr/bin/syslinux":                             tool,
	}))
	image = filepath.Join(dir, "disk.raw")
	rootOffset, err = Disk{Files: filepath.Join(dir, "files"), Tools: filepath.Join(dir, "tools"), RootSize: rootSize}.Write(t.Context(), image)
	return image, rootOffset, err
}

func TestTheDiskHasOnePartitionThatABIOSBoots(t *testing.T) {
	image, _, err := build(t, 0, "true")
	require.NoError(t, err)
	disk := []byte(filetest.Read(t, image))

	assert.Equal(t, bootCode, disk[:440])
	assert.Equal(t, "\x55\xaaEFI PART", string(disk[510:520]))
	assert.Equal(t, "EFI PART", string(disk[len(disk)-512:][:8]))
	field := func(offset int) int { return int(binary.LittleEndian.Uint64(disk[1024+offset:])) }
	start, end := field(32)*512, (field(40)+1)*512
	assert.Equal(t, 1<<20, start)
	assert.Greater(t, end-start, 2<<20, "the kernel fits")
	assert.LessOrEqual(t, end, len(disk)-33*512, "the backup table fits")
	assert.Equal(t, 1<<2, field(48), "legacy BIOS bootable")
}

func TestTheRootPartitionIsWhereWriteSays(t *testing.T) {
	image, offset, err := build(t, 5<<20, "true")
	require.NoError(t, err)
	disk := []byte(filetest.Read(t, image))

	place := func(entry, field int) int64 {
		return int64(binary.LittleEndian.Uint64(disk[1024+128*entry+field:])) * 512
	}
	assert.Equal(t, offset, place(1, 32))
	assert.Equal(t, offset+5<<20, place(1, 40)+512)
	assert.Less(t, place(0, 40), offset, "it follows the boot partition")
	assert.Zero(t, offset%(1<<20))
}

func TestAFailedToolIsQuoted(t *testing.T) {
	_, _, err := build(t, 0, "echo Disk full >&2; exit 1")
	assert.ErrorContains(t, err, "mformat: exit status 1\nDisk full")
}
