// Package tiny builds the smallest OS that shows that a deploy has worked: a
// kernel and an init that prints the provider ID and the user-data which its
// disk was given. It boots under a BIOS or UEFI, and obeys the power button.
package tiny

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/initramfs"
	"github.com/beskar7-lab/beskar7/internal/ramdisk"
	"github.com/beskar7-lab/beskar7/vms"
	"github.com/beskar7-lab/beskar7/vms/internal/bootdisk"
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

const imageFile = "tiny.raw"

var modules = slices.Concat([]string{"virtio_pci", "virtio_blk"}, tinyos.FATModules, ramdisk.ButtonModules)

var genericModules = slices.Concat(modules, []string{"nvme", "ahci", "sd_mod"})

// Build returns the path of a raw whole-disk image in cacheDir, with the
// tiny-init program at initBinary as its /init. It needs no root, and uses the
// network only to download Debian's kernel and boot loader the first time.
func Build(ctx context.Context, cacheDir, initBinary string) (imagePath string, err error) {
	return build(ctx, cache.Dir(cacheDir), initBinary, debian.CloudKernel, modules, "")
}

// BuildGeneric is Build for servers that may have NVMe or SATA disks. Its kernel
// takes longer to start.
func BuildGeneric(ctx context.Context, cacheDir, initBinary string) (imagePath string, err error) {
	return build(ctx, cache.Dir(cacheDir), initBinary, debian.GenericKernel, genericModules, "")
}

// BuildSigned is BuildGeneric with Debian's signed shim and GRUB, for servers with Secure Boot.
func BuildSigned(ctx context.Context, cacheDir, initBinary string) (imagePath string, err error) {
	signed, err := debian.FetchLoaders(ctx, cache.Dir(cacheDir))
	if err != nil {
		return "", err
	}
	return build(ctx, cache.Dir(cacheDir), initBinary, debian.GenericKernel, genericModules, signed)
}

func build(ctx context.Context, c cache.Dir, initBinary, kernelPackage string, modules []string, signed debian.Loaders) (string, error) {
	kernel, err := debian.FetchKernel(ctx, c, debian.Bookworm, kernelPackage)
	if err != nil {
		return "", err
	}
	tools, err := bootdisk.Tools(ctx, c)
	if err != nil {
		return "", err
	}
	recipe := initramfs.Recipe{Kernel: kernel, Init: initBinary, Modules: modules}
	key := recipe.Key("tiny", bootdisk.Format, vms.SteadyKernelArgs)
	if signed != "" {
		key.Files = append(key.Files, signed.Shim(), signed.DiskGRUB())
	}
	dir, err := c.Get(ctx, key, func(dir string) error {
		files := filepath.Join(dir, "files")
		if err := os.Mkdir(files, 0o755); err != nil {
			return err
		}
		if err := recipe.Write(files); err != nil {
			return err
		}
		if _, err := (bootdisk.Disk{Files: files, Args: vms.SteadyKernelArgs, Tools: tools, Signed: signed}).Write(ctx, filepath.Join(dir, imageFile)); err != nil {
			return err
		}
		return os.RemoveAll(files)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, imageFile), nil
}
