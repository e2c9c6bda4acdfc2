// Package bootdisk makes the GPT disk images of the lab's operating systems. They
// boot under a BIOS with SYSLINUX, and under UEFI with systemd-boot, or with shim and GRUB.
package bootdisk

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

	"github.com/diskfs/go-diskfs/partition/gpt"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/initramfs"
)

// Format belongs in the cache key of every such image. Change it with the layout.
const Format = "disk 3"

const (
	sector = 512
	// Partitions start at multiples of alignment, and the backup table follows the last.
	alignment  = 1 << 20
	backupSize = 64 << 10
	// overhead is room for the file system's tables and for the boot loaders.
	overhead = 768 << 10
	// legacyBootable marks the partition that SYSLINUX's boot sector starts.
	legacyBootable = 1 << 2
)

// Tools returns Debian's boot loaders and mtools. Their programs work on a plain
// file, and need only the host's C library.
func Tools(ctx context.Context, c cache.Dir) (string, error) {
	return debian.Packages(ctx, c, debian.Bookworm, "syslinux", "mtools", "systemd-boot-efi")
}

// Disk describes an image.
type Disk struct {
	// Files is a directory with a kernel and a ramdisk, under package initramfs's names.
	// The boot loaders' files are added to it.
	Files string
	// Args are added to the kernel's line.
	Args string
	// RootSize, a multiple of 1 MiB, is that of an empty second partition. It may be zero.
	RootSize int64
	// Tools is what the function Tools returned.
	Tools string
	// Signed, if set, takes the place of systemd-boot, so that the disk boots under Secure Boot.
	Signed debian.Loaders
}

const commonArgs = "console=ttyS0,115200 quiet "

// addLoaders returns the size of the signed ones, for which overhead has no room.
func (d Disk) addLoaders() (signedSize int64, err error) {
	kernel, ramdisk, args := initramfs.KernelFile, initramfs.RamdiskFile, commonArgs+d.Args
	files := map[string][]byte{
		"syslinux.cfg":           fmt.Appendf(nil, "DEFAULT os\nLABEL os\n  LINUX /%s\n  INITRD /%s\n  APPEND %s\n", kernel, ramdisk, args),
		"loader/entries/os.conf": fmt.Appendf(nil, "linux /%s\ninitrd /%s\noptions %s\n", kernel, ramdisk, args),
	}
	const first = "EFI/BOOT/BOOTX64.EFI"
	programs := map[string]string{first: filepath.Join(d.Tools, "usr/lib/systemd/boot/efi/systemd-bootx64.efi")}
	if d.Signed != "" {
		programs = map[string]string{first: d.Signed.Shim(), "EFI/BOOT/grubx64.efi": d.Signed.DiskGRUB()}
		files["EFI/debian/grub.cfg"] = fmt.Appendf(nil, "linux /%s %s\ninitrd /%s\nboot\n", kernel, args, ramdisk)
	}
	for name, path := range programs {
		if files[name], err = os.ReadFile(path); err != nil {
			return 0, err
		}
		if d.Signed != "" {
			signedSize += int64(len(files[name]))
		}
	}
	for name, content := range files {
		path := filepath.Join(d.Files, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	}
	return signedSize, err
}

// Write creates the image, and returns the offset of its second partition.
func (d Disk) Write(ctx context.Context, image string) (rootOffset int64, err error) {
	size, err := d.addLoaders()
	if err != nil {
		return 0, err
	}
	size += overhead + alignment - 1
	for _, name := range []string{initramfs.KernelFile, initramfs.RamdiskFile} {
		info, err := os.Stat(filepath.Join(d.Files, name))
		if err != nil {
			return 0, err
		}
		size += info.Size()
	}
	size -= size % alignment

	tools, err := filepath.Abs(d.Tools)
	if err != nil {
		return 0, err
	}
	bootCode, err := os.ReadFile(filepath.Join(tools, "usr/lib/SYSLINUX/gptmbr.bin"))
	if err != nil {
		return 0, err
	}
	if err := writeTable(image, size, d.RootSize, bootCode); err != nil {
		return 0, err
	}
	// The tools run in the directory of files, so that they never see the cache's
	// path: mtools has no way to quote one.
	relative, err := filepath.Rel(d.Files, image)
	if err != nil {
		return 0, err
	}
	offset := strconv.Itoa(alignment)
	partition := relative + "@@" + offset
	for _, command := range [][]string{
		{
			"mformat", "-i", partition, "-v", "BOOT", "-h", "4", "-s", "32", "-c", "4",
			"-T", strconv.FormatInt(size/sector, 10), "-H", strconv.Itoa(alignment / sector), "::",
		},
		{"mcopy", "-s", "-i", partition, initramfs.KernelFile, initramfs.RamdiskFile, "syslinux.cfg", "loader", "EFI", "::"},
		{"syslinux", "--install", "--offset", offset, relative},
	} {
		if err := runTool(ctx, filepath.Join(tools, "usr/bin"), d.Files, command); err != nil {
			return 0, err
		}
	}
	return alignment + size, nil
}

func writeTable(image string, bootSize, rootSize int64, bootCode []byte) error {
	file, err := os.Create(image)
	if err != nil {
		return err
	}
	defer file.Close()
	size := alignment + bootSize + rootSize + backupSize
	if err := file.Truncate(size); err != nil {
		return err
	}
	table := gpt.Table{
		LogicalSectorSize: sector, PhysicalSectorSize: sector, ProtectiveMBR: true,
		Partitions: []*gpt.Partition{{
			Index: 1, Name: "boot", Type: gpt.EFISystemPartition, Attributes: legacyBootable,
			Start: alignment / sector, Size: uint64(bootSize),
		}},
	}
	if rootSize > 0 {
		table.Partitions = append(table.Partitions, &gpt.Partition{
			Index: 2, Name: "root", Type: gpt.LinuxFilesystem, Start: uint64(alignment+bootSize) / sector, Size: uint64(rootSize),
		})
	}
	if err := table.Write(file, size); err != nil {
		return err
	}
	if _, err := file.WriteAt(bootCode, 0); err != nil {
		return err
	}
	return file.Close()
}

func runTool(ctx context.Context, bin, dir string, command []string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(bin, command[0]), command[1:]...)
	cmd.Dir = dir
	// syslinux finds mtools on this PATH. HOME keeps the user's .mtoolsrc out.
	cmd.Env = []string{"PATH=" + bin, "HOME=" + dir, "TMPDIR=.", "MTOOLS_SKIP_CHECK=1"}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make an OS's disk, which takes an x86-64 host with glibc 2.34 or later: %s: %w\n%s",
			command[0], err, bytes.TrimSpace(output))
	}
	return nil
}
