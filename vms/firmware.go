package vms

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
)

// Where Debian's packages keep the firmware.
const (
	biosFile   = "usr/share/seabios/bios-256k.bin"
	uefiFile   = "usr/share/OVMF/OVMF_CODE_4M.fd"
	nvramFile  = "usr/share/OVMF/OVMF_VARS_4M.fd"
	romDir     = "usr/lib/ipxe/qemu/"
	nicROMFile = romDir + "pxe-virtio.rom"
)

// Firmware returns a directory for Config.FirmwareDir. Unless the cache in
// cacheDir has them, it downloads SeaBIOS, OVMF and the NICs' boot ROMs from
// Debian. It needs no root.
func Firmware(ctx context.Context, cacheDir string) (string, error) {
	return debian.Packages(ctx, cache.Dir(cacheDir), debian.Bookworm, "seabios", "ovmf", "ipxe-qemu")
}

// rom returns the boot ROM of one of the server's NICs.
func (s Spec) rom(nic NIC) string {
	kind := "pxe"
	if s.UEFI {
		kind = "efi"
	}
	return fmt.Sprintf("%s%s-%s.rom", romDir, kind, cmp.Or(nic.Model, ModelVirtio))
}

// firmware returns every file that the server needs.
func (s Spec) firmware() []string {
	files := []string{biosFile}
	if s.UEFI {
		files = []string{uefiFile, nvramFile}
	}
	for _, nic := range s.NICs {
		files = append(files, s.rom(nic))
	}
	return files
}

func (c Config) checkFirmware(files ...string) error {
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(c.FirmwareDir, file)); err != nil {
			return fmt.Errorf("firmware is missing (%w); remove %s and it will be fetched again", err, c.FirmwareDir)
		}
	}
	return nil
}
