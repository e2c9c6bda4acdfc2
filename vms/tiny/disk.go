package tiny

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/diskfs/go-diskfs/partition/gpt"
)

const (
	sector = 512
	// The one partition starts at 1 MiB, and the backup table follows it.
	partitionStart = 1 << 20
	backupSize     = 64 << 10
	// overhead is room for the file system's tables and for SYSLINUX.
	overhead = 512 << 10
	// legacyBootable marks the partition that SYSLINUX's boot sector starts.
	legacyBootable = 1 << 2
)

// writeDisk makes a GPT disk image that boots the files in a folder with
// SYSLINUX. tools holds Debian's syslinux and mtools packages, whose programs
// work on a plain file and need only the host's C library.
func writeDisk(ctx context.Context, image, files, tools string) error {
	entries, err := os.ReadDir(files)
	if err != nil {
		return err
	}
	size := int64(overhead)
	var names []string
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size += info.Size()
		names = append(names, entry.Name())
	}
	size -= size % backupSize

	if tools, err = filepath.Abs(tools); err != nil {
		return err
	}
	bootCode, err := os.ReadFile(filepath.Join(tools, "usr/lib/SYSLINUX/gptmbr.bin"))
	if err != nil {
		return err
	}
	if err := writeTable(image, size, bootCode); err != nil {
		return err
	}
	// The tools run in the folder of files, so that they never see the cache's
	// path: mtools has no way to quote one.
	relative, err := filepath.Rel(files, image)
	if err != nil {
		return err
	}
	offset := strconv.Itoa(partitionStart)
	partition := relative + "@@" + offset
	for _, command := range [][]string{
		{
			"mformat", "-i", partition, "-v", "TINY", "-h", "4", "-s", "32", "-c", "4",
			"-T", strconv.FormatInt(size/sector, 10), "-H", strconv.Itoa(partitionStart / sector), "::",
		},
		append(append([]string{"mcopy", "-i", partition}, names...), "::"),
		{"syslinux", "--install", "--offset", offset, relative},
	} {
		if err := runTool(ctx, filepath.Join(tools, "usr/bin"), files, command); err != nil {
			return err
		}
	}
	return nil
}

func writeTable(image string, partitionSize int64, bootCode []byte) error {
	file, err := os.Create(image)
	if err != nil {
		return err
	}
	defer file.Close()
	size := partitionStart + partitionSize + backupSize
	if err := file.Truncate(size); err != nil {
		return err
	}
	table := gpt.Table{
		LogicalSectorSize: sector, PhysicalSectorSize: sector, ProtectiveMBR: true,
		Partitions: []*gpt.Partition{{
			Index: 1, Name: "tiny", Type: gpt.EFISystemPartition, Attributes: legacyBootable,
			Start: partitionStart / sector, Size: uint64(partitionSize),
		}},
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
		return fmt.Errorf("cannot make the tiny OS's disk, which takes an x86-64 host with glibc 2.34 or later: %s: %w\n%s",
			command[0], err, bytes.TrimSpace(output))
	}
	return nil
}
