package iso9660_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/iso9660"
)

func TestAnImageIsRecognisedAndReadBack(t *testing.T) {
	files := map[string][]byte{
		"loader.bin": make([]byte, 100), "efi.img": []byte("a file system"),
		"vmlinuz": bytes.Repeat([]byte("kernel"), 1000), "boot/grub/grub.cfg": []byte("boot\n"),
	}
	image, err := iso9660.Image{Label: "TEST", Files: files, BIOS: "loader.bin", EFI: "efi.img"}.Bytes()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "cd.iso")
	require.NoError(t, os.WriteFile(path, image, 0o600))

	found, err := exec.CommandContext(t.Context(), "blkid", "--probe", "--output=export", path).CombinedOutput()
	require.NoError(t, err, string(found))
	assert.Subset(t, strings.Split(string(found), "\n"), []string{"TYPE=iso9660", "LABEL=TEST", `BOOT_SYSTEM_ID=EL\ TORITO\ SPECIFICATION`})

	root, err := iso9660.Root(bytes.NewReader(image))
	require.NoError(t, err)
	kernel, err := root["vmlinuz"].Read(bytes.NewReader(image))
	require.NoError(t, err)
	assert.Equal(t, files["vmlinuz"], kernel)
}

func TestWhatCannotBeWrittenIsRefused(t *testing.T) {
	_, err := iso9660.Image{Files: map[string][]byte{"a-long-name.text": nil}}.Bytes()
	assert.ErrorContains(t, err, "8.3")
	_, err = iso9660.Image{BIOS: "missing", EFI: "missing"}.Bytes()
	assert.ErrorContains(t, err, `"missing" has 0 bytes`)
}
