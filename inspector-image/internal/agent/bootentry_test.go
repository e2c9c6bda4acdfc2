package agent_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

func TestBootEntry(t *testing.T) {
	const added = `UEFI boot entry Boot0000 is first, and starts \EFI\BOOT\BOOTX64.EFI on partition 1 of sdb`
	esp := disktest.FAT(t, 12, disktest.FallbackLoader)
	bootable, locked := disktest.UEFIImage(t, esp), errors.New("no such device")
	otherOS := disktest.Partitioned(t, 4*mib, "label: gpt", "1MiB,2MiB,U")
	copy(otherOS[mib:], bytes.ReplaceAll(esp, []byte("ESP        "), []byte("OTHER      ")))
	otherOS[mib+39]++ // Its serial number.
	for name, c := range map[string]struct {
		image, otherDisk       []byte
		firmwareErr            error
		said, fails, variables string
	}{
		"added":                           {image: bootable, said: added, variables: "Beskar7Partition Boot0000 BootOrder"},
		"added before another OS":         {image: bootable, otherDisk: otherOS, said: added, variables: "Beskar7Partition Boot0000 BootOrder"},
		"another disk has the same image": {image: bootable, otherDisk: bootable, fails: "sda has the PARTUUID"},
		"no variables":                    {image: bootable, firmwareErr: locked, said: "warning: no UEFI boot entry for sdb: no such device"},
		"no variables, and another OS":    {image: bootable, otherDisk: otherOS, firmwareErr: locked, fails: "sda holds an OS that the firmware could start"},
		"no variables, and no fallback": {
			image: disktest.UEFIImage(t, disktest.FAT(t, 12, "/EFI/debian/grubx64.efi")), firmwareErr: locked, fails: "the firmware took no boot entry",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixtureWith(t, c.image)
			s.setDisks(t, testDisk{name: "sda", size: 20, holds: c.otherDisk}, testDisk{name: "sdb"})
			variables := s.bootByUEFI(t)
			s.Firmware = func() (uefi.Variables, error) { return uefi.Variables(variables), c.firmwareErr }

			if err := s.Provision(t.Context(), links{}); c.fails == "" {
				require.NoError(t, err)
				assert.Contains(t, s.console[len(s.console)-2], c.said, "it comes just before the manager is told")
			} else {
				require.ErrorContains(t, err, c.fails)
				assert.NotContains(t, s.calls, "provisioned")
			}
			files, err := filepath.Glob(filepath.Join(variables, "*"))
			require.NoError(t, err)
			for i, file := range files {
				files[i], _, _ = strings.Cut(filepath.Base(file), "-")
			}
			assert.Equal(t, c.variables, strings.Join(files, " "))
		})
	}
}

func TestAFailedDeployLeavesTheFirmwareAlone(t *testing.T) {
	s := newFixtureWith(t, disktest.UEFIImage(t, disktest.FAT(t, 12, disktest.FallbackLoader)))
	variables := s.bootByUEFI(t)
	s.Params.TargetDigest = disktest.Digest(nil)
	require.ErrorContains(t, s.Provision(t.Context(), links{}), "digest mismatch")
	files, err := os.ReadDir(variables)
	require.NoError(t, err)
	assert.Empty(t, files)
}
