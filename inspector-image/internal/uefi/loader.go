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

const (
	// maxVendors bounds the directories below \EFI that are searched.
	maxVendors = 64
	// maxCSVSize bounds what is read of a BOOTX64.CSV.
	maxCSVSize = 4096

	// fallbackPath is what firmware starts without a boot entry.
	fallbackPath = `\EFI\BOOT\BOOTX64.EFI`
	grub         = "grubx64.efi"
)

var shims = []string{"shimx64.efi", "shim.efi"}

// Loader is a boot loader on an EFI system partition.
type Loader struct {
	partition  partition.Entry
	sectorSize int64
	// options are passed to the program at path.
	path, options string
	hasFallback   bool
}

func (l Loader) String() string {
	return fmt.Sprintf("%s on partition %d", l.path, l.partition.Number)
}

// HasFallback reports whether firmware can start the loader's partition without a boot entry.
func (l Loader) HasFallback() bool { return l.hasFallback }

// FindLoader searches a disk, which has the given table, for the program that the
// firmware should start.
func FindLoader(disk io.ReaderAt, table partition.Table) (Loader, error) {
	failure := errors.New("the image has no EFI system partition; use one that boots by UEFI, or boot the server by BIOS")
	for _, p := range table.Entries {
		if !p.ESP {
			continue
		}
		loader, err := chooseLoader(io.NewSectionReader(disk, p.Start, p.Size))
		if err == nil {
			loader.partition, loader.sectorSize = p, table.SectorSize
			return loader, nil
		}
		failure = fmt.Errorf("EFI system partition %d: %w", p.Number, err)
	}
	return Loader{}, failure
}

// chooseLoader prefers the entry that the image asks for, then a distribution's shim. The
// fallback loader may skip shim, or be a shim that makes entries of its own and resets the server.
func chooseLoader(volume io.ReaderAt) (l Loader, err error) {
	system, err := fat.Open(volume)
	if err != nil {
		return l, err
	}
	all, err := vendorFiles(system)
	if err != nil {
		return l, err
	}
	fallback, hasFallback := all.find(fallbackPath)
	l.hasFallback = hasFallback
	if l.path, l.options, err = requestedEntry(system, all); l.path != "" || err != nil {
		return l, err
	}
	// Shim is of no use without GRUB beside it, unless there is nothing else.
	withGRUB := slices.DeleteFunc(all.named(shims...), func(shim file) bool {
		dir, _ := split(shim.path)
		_, found := all.find(dir + grub)
		return !found
	})
	if hasFallback {
		withGRUB = append(withGRUB, fallback)
	}
	candidates := slices.Concat(withGRUB, all.named(grub, "systemd-bootx64.efi"), all.named(shims...))
	if len(candidates) == 0 {
		return l, errors.New(`it has no \EFI\BOOT\BOOTX64.EFI, shim, GRUB or systemd-boot; install a boot loader in the image`)
	}
	l.path = candidates[0].path
	return l, nil
}

// requestedEntry returns the first entry that shim's fallback would make, if its program is
// there. Each line of its file is "program,label,options,comment", in UCS-2.
func requestedEntry(system fat.System, all files) (path, options string, err error) {
	for _, csv := range all.named("bootx64.csv", "boot.csv") {
		dir, _ := split(csv.path)
		if strings.EqualFold(dir, `\EFI\BOOT\`) {
			continue
		}
		content, err := system.ReadStart(csv.File, maxCSVSize)
		if err != nil {
			return "", "", err
		}
		for line := range strings.Lines(strings.TrimPrefix(fat.DecodeText(content), "\ufeff")) {
			fields := append(strings.Split(strings.TrimSpace(line), ","), "", "")
			if program, found := all.find(dir + fields[0]); found {
				return program.path, strings.TrimSpace(fields[2]), nil
			}
		}
	}
	return "", "", nil
}

type file struct {
	fat.File
	path string
}

type files []file

func (all files) find(path string) (file, bool) {
	if i := slices.IndexFunc(all, func(f file) bool { return strings.EqualFold(f.path, path) }); i >= 0 {
		return all[i], true
	}
	return file{}, false
}

// named returns the files with these names, in the names' order.
func (all files) named(names ...string) (found files) {
	for _, name := range names {
		for _, f := range all {
			if strings.EqualFold(f.Name, name) {
				found = append(found, f)
			}
		}
	}
	return found
}

// split leaves the last backslash in dir.
func split(path string) (dir, name string) {
	i := strings.LastIndex(path, `\`) + 1
	return path[:i], path[i:]
}

// vendorFiles returns the files that match \EFI\*\*.
func vendorFiles(system fat.System) (files, error) {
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
	var found files
	for _, vendor := range vendors[:min(len(vendors), maxVendors)] {
		entries, err := system.List(vendor)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.Directory {
				found = append(found, file{entry, `\EFI\` + vendor.Name + `\` + entry.Name})
			}
		}
	}
	return found, nil
}
