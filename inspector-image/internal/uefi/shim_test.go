package uefi_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

func ucs2(t *testing.T, text string) []byte {
	t.Helper()
	data, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(text))
	require.NoError(t, err)
	return data
}

func TestTheEntryIsTheOneThatTheImageAsksFor(t *testing.T) {
	for csv, want := range map[string]struct{ path, options string }{
		"shimx64.efi,Rocky Linux,,This is the boot entry\n":   {`\EFI\os\shimx64.efi`, ""},
		"\ufeffgone.efi,A,,\r\nSHIMX64.EFI,B,\\uki.efi ,\r\n": {`\EFI\os\shimx64.efi`, `\uki.efi`},
		"uki.efi":    {`\EFI\os\uki.efi`, ""},
		"gone.efi,,": {fallback, ""},
	} {
		loader := find(t, disktest.UEFIImage(t, disktest.FATHolding(t, 12, map[string][]byte{
			disktest.FallbackLoader: nil, "/EFI/os/shimx64.efi": nil, "/EFI/os/uki.efi": nil, "/EFI/os/BOOTX64.CSV": ucs2(t, csv),
		})))
		assert.True(t, loader.HasFallback())

		dir := t.TempDir()
		entry, err := uefi.Variables(dir).PutFirst(loader)
		require.NoError(t, err)
		option, err := os.ReadFile(filepath.Join(dir, entry.String()+"-8be4df61-93ca-11d2-aa0d-00e098032b8c"))
		require.NoError(t, err)
		end := append(ucs2(t, want.path+"\x00"), 0x7f, 0xff, 4, 0)
		if want.options != "" {
			end = append(end, ucs2(t, want.options+"\x00")...)
		}
		assert.True(t, bytes.HasSuffix(option, end), "%q gave %q", csv, option)
	}
}

func TestAnUnsignedProgramIsNamed(t *testing.T) {
	signed, unsigned := disktest.EFIProgram(true), disktest.EFIProgram(false)
	const shim, grub = "/EFI/os/shimx64.efi", "/EFI/os/grubx64.efi"
	for _, c := range []struct {
		want  string
		files map[string][]byte
	}{
		{"", map[string][]byte{shim: signed, grub: signed, disktest.FallbackLoader: unsigned}},
		{`\EFI\os\shimx64.efi`, map[string][]byte{shim: unsigned, grub: signed}},
		{`\EFI\os\grubx64.efi`, map[string][]byte{shim: signed, grub: unsigned}},
		{`\EFI\os\uki.efi`, map[string][]byte{shim: signed, grub: signed, "/EFI/os/uki.efi": unsigned, "/EFI/os/BOOTX64.CSV": ucs2(t, `shimx64.efi,OS,\uki.efi ,`)}},
		{`\EFI\BOOT\grubx64.efi`, map[string][]byte{disktest.FallbackLoader: signed, "/EFI/BOOT/grubx64.efi": unsigned}},
		{fallback, map[string][]byte{disktest.FallbackLoader: signed[:200]}},
		{fallback, map[string][]byte{disktest.FallbackLoader: nil}},
	} {
		image := disktest.UEFIImage(t, disktest.FATHolding(t, 12, c.files))
		if err := find(t, image).CheckSigned(bytes.NewReader(image)); c.want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.want+" is not signed")
		}
	}
}
