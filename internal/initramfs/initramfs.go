// Package initramfs builds the ramdisk for an init that uses package ramdisk.
package initramfs

import (
	"bytes"
	"errors"
	"fmt"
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
