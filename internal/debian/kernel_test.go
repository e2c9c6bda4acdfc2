package debian

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// moduleFile is an ELF file whose .modinfo section holds the fields.
func moduleFile(t *testing.T, fields ...string) *fstest.MapFile {
	t.Helper()
	const names, dataStart = "\x00.modinfo\x00", 64 + 3*64
	info := strings.Join(fields, "\x00")
	var file bytes.Buffer
	for _, part := range []any{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Shoff: 64, Shentsize: 64, Shnum: 3, Shstrndx: 1},
		[]elf.Section64{
			{},
			{Type: uint32(elf.SHT_STRTAB), Off: dataStart, Size: uint64(len(names))},
			{Type: uint32(elf.SHT_PROGBITS), Name: 1, Off: uint64(dataStart + len(names)), Size: uint64(len(info))},
		},
		[]byte(names + info),
	} {
		require.NoError(t, binary.Write(&file, binary.LittleEndian, part))
	}
	return &fstest.MapFile{Data: file.Bytes()}
}

func TestModules(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"boot/vmlinuz-6.1":                     {},
		"lib/modules/6.1/modules.builtin":      {Data: []byte("kernel/nvme/nvme-core.ko\n")},
		"lib/modules/6.1/kernel/the-ring.ko":   moduleFile(t, "depends="),
		"lib/modules/6.1/kernel/bus.ko":        moduleFile(t, "depends=the-ring"),
		"lib/modules/6.1/kernel/net/nic.ko":    moduleFile(t, "alias=pci:v1*", "license=GPL", "alias=pci:v2*", "depends=bus,the-ring"),
		"lib/modules/6.1/kernel/net/unused.ko": moduleFile(t, "depends="),
	}))
	kernel, err := openKernel(dir)
	require.NoError(t, err)

	modules, err := kernel.Modules("nic", "nvme_core", "bus")
	require.NoError(t, err)
	in := dir + "/lib/modules/6.1/kernel/"
	assert.Equal(t, []Module{
		{Name: "the_ring", Path: in + "the-ring.ko"},
		{Name: "bus", Path: in + "bus.ko", Needs: []string{"the_ring"}},
		{Name: "nic", Path: in + "net/nic.ko", Needs: []string{"bus", "the_ring"}, Aliases: []string{"pci:v1*", "pci:v2*"}},
	}, modules)

	_, err = kernel.Modules("e1000")
	assert.EqualError(t, err, "vmlinuz-6.1 has no module e1000")
}
