package tiny

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var bootCode = bytes.Repeat([]byte{0x90}, 440)

// build runs writeDisk on a 2 MiB kernel, with a script in place of each tool.
func build(t *testing.T, script string) (image string, err error) {
	t.Helper()
	dir, tool := t.TempDir(), &fstest.MapFile{Data: []byte("#!/bin/sh\n" + script), Mode: 0o755}
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"files/vmlinuz":                     {Data: make([]byte, 2<<20)},
		"tools/usr/lib/SYSLINUX/gptmbr.bin": {Data: bootCode},
		"tools/usr/bin/mformat":             tool,
		"tools/usr/bin/mcopy":               tool,
		"tools/usr/bin/syslinux":            tool,
	}))
	image = filepath.Join(dir, imageFile)
	return image, writeDisk(t.Context(), image, filepath.Join(dir, "files"), filepath.Join(dir, "tools"))
}

func TestTheDiskHasOnePartitionThatABIOSBoots(t *testing.T) {
	image, err := build(t, "true")
	require.NoError(t, err)
	disk, err := os.ReadFile(image)
	require.NoError(t, err)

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

func TestAFailedToolIsQuoted(t *testing.T) {
	_, err := build(t, "echo Disk full >&2; exit 1")
	assert.ErrorContains(t, err, "mformat: exit status 1\nDisk full")
}
