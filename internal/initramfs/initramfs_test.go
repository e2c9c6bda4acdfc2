package initramfs

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/u-root/u-root/pkg/cpio"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
)

// program is an ELF file with one segment, which ends in "code", and a section
// table behind it.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) []byte {
	t.Helper()
	const loaded = 64 + 56 + 4
	var file bytes.Buffer
	for _, part := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Machine: uint16(machine),
			Phoff: 64, Phentsize: 56, Phnum: 1, Shoff: loaded, Shentsize: 64, Shnum: 1,
		},
		elf.Prog64{Type: uint32(segment), Filesz: loaded},
		[]byte("code"),
		elf.Section64{},
	} {
		require.NoError(t, binary.Write(&file, binary.LittleEndian, part))
	}
	return file.Bytes()
}

func save(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o644))
	return path
}

func TestPack(t *testing.T) {
	firmware := t.TempDir()
	require.NoError(t, os.CopyFS(firmware, fstest.MapFS{"lib/firmware/nic-1": {}, "lib/firmware/nic-2": {}, "lib/firmware/other": {}}))
	packed, err := Recipe{Init: save(t, program(t, elf.EM_X86_64, elf.PT_LOAD)), Firmware: firmware}.pack([]debian.Module{
		{Name: "bus", Path: save(t, []byte("bus driver"))},
		{Name: "nic", Path: save(t, []byte("nic driver")), Needs: []string{"bus"}, Aliases: []string{"pci:v1*"}, Firmware: []string{"nic-*"}},
	})
	require.NoError(t, err)

	plain, err := zstd.DecodeTo(nil, packed)
	require.NoError(t, err)
	records, err := cpio.ReadAllRecords(cpio.Newc.Reader(bytes.NewReader(plain)))
	require.NoError(t, err)
	files := map[string]string{}
	for _, record := range records {
		content, err := io.ReadAll(io.NewSectionReader(record, 0, int64(record.FileSize)))
		require.NoError(t, err)
		files[record.Name] = string(content)
	}

	assert.Equal(t, cpio.Info{Name: "init", Mode: cpio.S_IFREG | 0o755, FileSize: 124}, records[0].Info, "only the segment is kept")
	stripped, err := elf.NewFile(bytes.NewReader([]byte(files["init"])))
	require.NoError(t, err)
	assert.Len(t, stripped.Progs, 1)
	delete(files, "init")
	assert.Equal(t, map[string]string{
		"modules":        "",
		"modules/bus.ko": "bus driver",
		"modules/nic.ko": "nic driver",
		"modules/index":  "nic needs bus\nnic drives pci:v1*\n",
		"lib":            "", "lib/firmware": "", "lib/firmware/nic-1": "", "lib/firmware/nic-2": "",
	}, files)
}

func TestAnInitThatCouldNotRunIsRefused(t *testing.T) {
	for _, c := range []struct {
		content []byte
		cause   string
	}{
		{program(t, elf.EM_X86_64, elf.PT_INTERP), "linked dynamically"},
		{program(t, elf.EM_AARCH64, elf.PT_LOAD), "no x86-64 Linux program"},
		{[]byte("#!/bin/sh\n"), "no x86-64 Linux program"},
	} {
		_, err := Recipe{Init: save(t, c.content)}.pack(nil)
		assert.ErrorContains(t, err, c.cause)
		assert.ErrorContains(t, err, "CGO_ENABLED=0")
	}
}

func TestEveryInputChangesTheKey(t *testing.T) {
	a, b := save(t, []byte("a")), save(t, []byte("b"))
	recipe := func(kernel, init string, modules ...string) Recipe {
		return Recipe{Kernel: debian.Kernel{Image: kernel}, Init: init, Modules: modules}
	}
	seen := map[string]bool{}
	for i, key := range []cache.Key{
		recipe(a, a).Key("os"),
		recipe(b, a).Key("os"),
		recipe(a, b).Key("os"),
		recipe(a, a, "vfat").Key("os"),
		recipe(a, a).Key("os", "quiet"),
	} {
		path, err := cache.Dir("cache").Path(key)
		require.NoError(t, err)
		assert.False(t, seen[path], "key %d", i)
		seen[path] = true
	}
}
