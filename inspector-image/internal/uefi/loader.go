package uefi

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/fat"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

// maxVendors bounds the directories below \EFI that are searched.
const maxVendors = 64

// loaders are the programs that start an OS, best first. A disk image is made to
// boot by the first, since it cannot bring a boot entry along.
var loaders = []string{`\boot\bootx64.efi`, `\shimx64.efi`, `\grubx64.efi`, `\systemd-bootx64.efi`}

// Loader is a boot loader on an EFI system partition.
type Loader struct {
	partition  partition.Entry
	sectorSize int64
	path       string
}

func (l Loader) String() string {
	return fmt.Sprintf("%s on partition %d", l.path, l.partition.Number)
}

// IsFallback reports whether firmware finds the loader without a boot entry.
func (l Loader) IsFallback() bool { return strings.EqualFold(l.path, `\EFI`+loaders[0]) }

// FindLoader searches a disk, which has the given table, for the program that the
// firmware should start.
func FindLoader(disk io.ReaderAt, table partition.Table) (Loader, error) {
	failure := errors.New("the image has no EFI system partition; use one that boots by UEFI, or boot the server by BIOS")
	for _, p := range table.Entries {
		if !p.ESP {
			continue
		}
		path, err := loaderPath(io.NewSectionReader(disk, p.Start, p.Size))
		if err == nil {
			return Loader{p, table.SectorSize, path}, nil
		}
		failure = fmt.Errorf("EFI system partition %d: %w", p.Number, err)
	}
	return Loader{}, failure
}

func loaderPath(volume io.ReaderAt) (string, error) {
	paths, err := vendorFiles(volume)
	if err != nil {
		return "", err
	}
	for _, loader := range loaders {
		if i := slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(strings.ToLower(path), loader) }); i >= 0 {
			return paths[i], nil
		}
	}
	return "", errors.New(`it has no \EFI\BOOT\BOOTX64.EFI, shim, GRUB or systemd-boot; install a boot loader in the image`)
}

// vendorFiles returns the paths that match \EFI\*\*.
func vendorFiles(volume io.ReaderAt) ([]string, error) {
	system, err := fat.Open(volume)
	if err != nil {
		return nil, err
	}
	top, err := system.List(fat.File{})
	i := slices.IndexFunc(top, func(f fat.File) bool { return f.Directory && strings.EqualFold(f.Name, "EFI") })
	if i < 0 {
		return nil, err
	}
	vendors, err := system.List(top[i])
	if err != nil {
		return nil, err
	}
	vendors = slices.DeleteFunc(vendors, func(f fat.File) bool { return !f.Directory })
	var paths []string
	for _, vendor := range vendors[:min(len(vendors), maxVendors)] {
		files, err := system.List(vendor)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if !file.Directory {
				paths = append(paths, `\EFI\`+vendor.Name+`\`+file.Name)
			}
		}
	}
	return paths, nil
}
