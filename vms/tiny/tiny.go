// Package tiny builds the smallest OS that shows that a deploy has worked: a
// kernel and an init that prints the provider ID and the user-data which its
// disk was given. It boots under a BIOS and obeys the power button.
package tiny

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/initramfs"
	"github.com/beskar7-lab/beskar7/internal/ramdisk"
	"github.com/beskar7-lab/beskar7/vms/internal/tinyos"
)

// What the OS prints on its consoles, in this order. Lines end in CR LF.
const (
	// ProviderIDPrefix, "tiny: provider-id=", precedes the provider ID.
	ProviderIDPrefix = tinyos.ProviderIDPrefix
	// UserDataPrefix, "tiny: user-data: ", precedes each line of the user-data,
	// up to 1,000 lines or 64 KiB. Control characters are replaced.
	UserDataPrefix = tinyos.UserDataPrefix
	// ReadyLine, "tiny: ready", comes last. The power button works by then.
	ReadyLine = tinyos.ReadyLine
	// ErrorPrefix, "tiny: error: ", starts the only line of a failed boot.
	ErrorPrefix = tinyos.ErrorPrefix
)

const (
	imageFile = "tiny.raw"
	// layout is part of the cache key. Change it with the layout of the disk.
	layout = "disk 1"
	// bootConfig trusts the TSC, since other clocks are slow on an emulated CPU.
	bootConfig = `DEFAULT tiny
LABEL tiny
  LINUX /` + initramfs.KernelFile + `
  INITRD /` + initramfs.RamdiskFile + `
  APPEND console=ttyS0,115200 tsc=reliable clocksource=tsc quiet
`
)

var modules = slices.Concat([]string{"virtio_pci", "virtio_blk"}, tinyos.FATModules, ramdisk.ButtonModules)

// Build returns the path of a raw whole-disk image in cacheDir, with the
// tiny-init program at initBinary as its /init. It needs no root, and uses the
// network only to download Debian's kernel and boot loader the first time.
func Build(ctx context.Context, cacheDir, initBinary string) (imagePath string, err error) {
	c := cache.Dir(cacheDir)
	kernel, err := debian.FetchKernel(ctx, c, debian.Bookworm, debian.CloudKernel)
	if err != nil {
		return "", err
	}
	tools, err := debian.Packages(ctx, c, debian.Bookworm, "syslinux", "mtools")
	if err != nil {
		return "", err
	}
	recipe := initramfs.Recipe{Kernel: kernel, Init: initBinary, Modules: modules}
	dir, err := c.Get(ctx, recipe.Key("tiny", layout, bootConfig), func(dir string) error {
		files := filepath.Join(dir, "files")
		if err := os.Mkdir(files, 0o755); err != nil {
			return err
		}
		if err := errors.Join(recipe.Write(files), os.WriteFile(filepath.Join(files, "syslinux.cfg"), []byte(bootConfig), 0o644)); err != nil {
			return err
		}
		if err := writeDisk(ctx, filepath.Join(dir, imageFile), files, tools); err != nil {
			return err
		}
		return os.RemoveAll(files)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, imageFile), nil
}
