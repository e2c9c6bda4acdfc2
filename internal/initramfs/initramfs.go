// Package initramfs builds the ramdisk for an init that uses package ramdisk.
package initramfs

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/u-root/u-root/pkg/cpio"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/ramdisk"
)

// The files that a recipe writes.
const (
	KernelFile  = "vmlinuz"
	RamdiskFile = "initrd.img"
)

// format is part of every cache key. Change it with the layout of the archive.
const format = "initramfs 2"

// Recipe is a kernel and what to put in its ramdisk.
type Recipe struct {
	Kernel debian.Kernel
	// Init is the path of a static x86-64 program, which becomes /init.
	Init string
	// Modules names kernel modules. Those that they need are added.
	Modules []string
	// Firmware, if set, is a directory from debian.Firmware. The files that the
	// modules name are taken from it, with the licences.
	Firmware string
}

// Key returns the cache key of an image that is made of the recipe's kernel and
// ramdisk, and of the given values.
func (r Recipe) Key(name string, values ...string) cache.Key {
	return cache.Key{
		Name:   name,
		Values: append([]string{format, strings.Join(r.Modules, " "), filepath.Base(r.Firmware)}, values...),
		Files:  []string{r.Kernel.Image, r.Init},
	}
}

// Write saves the kernel and the ramdisk in dir, as KernelFile and RamdiskFile.
func (r Recipe) Write(dir string) error {
	modules, err := r.Kernel.Modules(r.Modules...)
	if err != nil {
		return err
	}
	archive, err := r.pack(modules)
	if err != nil {
		return err
	}
	kernel, err := os.ReadFile(r.Kernel.Image)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, KernelFile), kernel, 0o644),
		os.WriteFile(filepath.Join(dir, RamdiskFile), archive, 0o644),
	)
}

// pack uses zstd, which an emulated CPU unpacks much sooner than gzip or xz.
func (r Recipe) pack(modules []debian.Module) ([]byte, error) {
	program, err := readProgram(r.Init)
	if err != nil {
		return nil, err
	}
	records := []cpio.Record{
		cpio.StaticRecord(program, cpio.Info{Name: "init", Mode: cpio.S_IFREG | 0o755}),
		cpio.Directory(ramdisk.ModuleDir, 0o755),
	}
	var index strings.Builder
	for _, module := range modules {
		content, err := os.ReadFile(module.Path)
		if err != nil {
			return nil, err
		}
		records = append(records, cpio.StaticFile(path.Join(ramdisk.ModuleDir, module.Name+".ko"), string(content), 0o644))
		for _, other := range module.Needs {
			fmt.Fprintln(&index, module.Name, "needs", other)
		}
		for _, other := range module.Wants {
			fmt.Fprintln(&index, module.Name, "wants", other)
		}
		for _, pattern := range module.Aliases {
			fmt.Fprintln(&index, module.Name, "drives", pattern)
		}
	}
	for _, name := range r.Modules {
		name = strings.ReplaceAll(name, "-", "_")
		if !slices.ContainsFunc(modules, func(m debian.Module) bool { return m.Name == name }) {
			fmt.Fprintln(&index, name, "built-in")
		}
	}
	if r.Firmware != "" {
		firmware, err := firmwareRecords(os.DirFS(r.Firmware), modules)
		if err != nil {
			return nil, err
		}
		records = append(records, firmware...)
	}
	records = append(records, cpio.StaticFile(ramdisk.ModuleIndex, index.String(), 0o644))

	var plain bytes.Buffer
	if err := cpio.WriteRecords(cpio.Newc.Writer(&plain), append(records, cpio.TrailerRecord)); err != nil {
		return nil, err
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer encoder.Close()
	return encoder.EncodeAll(plain.Bytes(), nil), nil
}

// readProgram returns a program without its symbols and debug information,
// which are a third of a Go binary and would only slow the boot.
func readProgram(path string) ([]byte, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	size, err := loadedSize(program)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be the init of a ramdisk (%w); build it with CGO_ENABLED=0 GOOS=linux GOARCH=amd64", path, err)
	}
	// The ELF header's offset, count and name index of the sections just cut off.
	clear(program[0x28:0x30])
	clear(program[0x3c:0x40])
	return program[:size], nil
}

// loadedSize returns how much of a program's file the kernel reads to run it.
func loadedSize(program []byte) (uint64, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil || file.Class != elf.ELFCLASS64 || file.Machine != elf.EM_X86_64 {
		return 0, errors.New("it is no x86-64 Linux program")
	}
	var size uint64
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return 0, errors.New("it is linked dynamically")
		}
		size = max(size, segment.Off+segment.Filesz)
	}
	if size == 0 || size > uint64(len(program)) {
		return 0, errors.New("it is incomplete")
	}
	return size, nil
}

const (
	firmwareDir = "lib/firmware"
	licences    = "usr/share/doc/*/copyright"
)

// firmwareRecords returns the licences of unpacked packages, and those of their
// files that the modules name. A link becomes a copy.
func firmwareRecords(packages fs.FS, modules []debian.Module) ([]cpio.Record, error) {
	patterns := []string{licences}
	for _, module := range modules {
		for _, pattern := range module.Firmware {
			patterns = append(patterns, path.Join(firmwareDir, pattern))
		}
	}
	var files []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(packages, pattern) // A malformed pattern matches nothing.
		files = append(files, matches...)
	}
	slices.Sort(files)

	var records []cpio.Record
	for _, file := range slices.Compact(files) {
		content, err := fs.ReadFile(packages, file)
		if err != nil {
			return nil, err
		}
		// The archive's writer skips a directory that it has written before.
		for i, char := range file {
			if char == '/' {
				records = append(records, cpio.Directory(file[:i], 0o755))
			}
		}
		records = append(records, cpio.StaticFile(file, string(content), 0o644))
	}
	return records, nil
}
