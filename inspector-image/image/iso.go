package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/initramfs"
	"github.com/beskar7-lab/beskar7/internal/iso9660"
)

// isoFormat is part of the cache key. Change it with the files of the ISO.
const isoFormat = "iso 1"

// GRUB boots the ISO under UEFI, and ISOLINUX under a BIOS.
const (
	grubConfig = `source /` + bootmedium.GRUBArgsFile + `
echo "Loading the inspector from virtual media"
linux /` + initramfs.KernelFile + ` quiet $args
initrd /` + initramfs.RamdiskFile + ` /` + bootmedium.SettingsFile + `
boot
`
	isolinuxConfig = `SAY Loading the inspector from virtual media
DEFAULT inspector
LABEL inspector
  LINUX /` + initramfs.KernelFile + `
  INITRD /` + initramfs.RamdiskFile + `,/` + bootmedium.SettingsFile + `
  INCLUDE /` + bootmedium.ISOLINUXArgsFile + `
`
)

// writeISO adds the base image for virtual media to a directory that has the kernel and the ramdisk.
func writeISO(ctx context.Context, loaders debian.Loaders, dir string) (err error) {
	cd := iso9660.Image{Label: "B7_INSPECTOR", Files: bootmedium.Placeholders(), BIOS: "isolinux.bin", EFI: "efi.img"}
	cd.Files["boot/grub/grub.cfg"], cd.Files["isolinux.cfg"] = []byte(grubConfig), []byte(isolinuxConfig)
	for _, path := range []string{
		filepath.Join(dir, initramfs.KernelFile), filepath.Join(dir, initramfs.RamdiskFile),
		loaders.Path("usr/lib/ISOLINUX/isolinux.bin"), loaders.Path("usr/lib/syslinux/modules/bios/ldlinux.c32"),
	} {
		if cd.Files[filepath.Base(path)], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	if cd.Files[cd.EFI], err = efiPartition(ctx, loaders, dir); err != nil {
		return err
	}
	image, err := cd.Bytes()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, bootmedium.BaseFile), image, 0o644)
}

// efiPartition returns a FAT file system with shim and GRUB. It lacks shim's fallback program,
// which would add boot entries to the server.
func efiPartition(ctx context.Context, loaders debian.Loaders, parent string) (partition []byte, err error) {
	const image, sector, track, overhead = "efi.img", 512, 32, 256 << 10
	scratch, err := os.MkdirTemp(parent, ".efi-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	size := overhead
	// mtools gets copies, since it has no way to quote the cache's path.
	for name, path := range map[string]string{"BOOTX64.EFI": loaders.Shim(), "GRUBX64.EFI": loaders.CDGRUB()} {
		program, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(filepath.Join(scratch, name), program, 0o644)
		}
		if err != nil {
			return nil, err
		}
		size += len(program)
	}
	tools, err := filepath.Abs(loaders.Path("usr/bin"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for _, command := range [][]string{
		{"mformat", "-i", image, "-C", "-N", "0", "-h", "1", "-s", strconv.Itoa(track), "-t", strconv.Itoa(size / sector / track), "::"},
		{"mmd", "-i", image, "::EFI", "::EFI/BOOT"},
		{"mcopy", "-i", image, "BOOTX64.EFI", "GRUBX64.EFI", "::EFI/BOOT"},
	} {
		cmd := exec.CommandContext(ctx, filepath.Join(tools, command[0]), command[1:]...)
		// HOME keeps the user's .mtoolsrc out, and the date, the start of 1980, makes every build the same.
		cmd.Dir, cmd.Env = scratch, []string{"HOME=.", "MTOOLS_SKIP_CHECK=1", "TZ=UTC", "SOURCE_DATE_EPOCH=315532800"}
		if output, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot make %s, which takes an x86-64 host with glibc 2.34 or later: %s: %w\n%s",
				bootmedium.BaseFile, command[0], err, bytes.TrimSpace(output))
		}
	}
	return os.ReadFile(filepath.Join(scratch, image))
}
