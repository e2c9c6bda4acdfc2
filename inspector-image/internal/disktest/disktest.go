// Package disktest makes and reads disk images for tests. It uses go-diskfs and the
// standard tools, so that the inspector's readers and its partition tables are checked by
// other code.
package disktest

import (
	"crypto/rand"
	"crypto/sha256"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem"
	"github.com/diskfs/go-diskfs/filesystem/fat12"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/diskfs/go-diskfs/partition/mbr"
	"github.com/stretchr/testify/require"
)

const (
	// MiB is a mebibyte.
	MiB = 1 << 20
	// ImageSize is that of each image. Its one partition fills the second and
	// third MiB with random bytes.
	ImageSize = 3*MiB + 64<<10
	// BootCode starts each image.
	BootCode = "\xeb\x63\x90boot code"
	// ESPGUID is that of a UEFIImage's partition.
	ESPGUID = "01234567-89ab-4def-8123-456789abcdef"
	// FallbackLoader is where firmware looks for a loader by itself.
	FallbackLoader = "/EFI/BOOT/BOOTX64.EFI"
)

// GPTImage returns a whole-disk image with a GPT.
func GPTImage(t testing.TB, sectorSize int) []byte {
	t.Helper()
	table := gpt.Table{
		LogicalSectorSize: sectorSize, PhysicalSectorSize: sectorSize, ProtectiveMBR: true,
		Partitions: []*gpt.Partition{{
			Index: 1, Name: "root", Type: gpt.LinuxFilesystem, Attributes: 4,
			Start: uint64(MiB / sectorSize), Size: 2 * MiB,
		}},
	}
	return image(t, func(f *os.File) error { return table.Write(f, ImageSize) })
}

// MBRImage returns a whole-disk image with an MBR.
func MBRImage(t *testing.T) []byte {
	t.Helper()
	table := mbr.Table{Partitions: []*mbr.Partition{{Index: 1, Bootable: true, Type: mbr.Linux, Start: 2048, Size: 4096}}}
	return image(t, func(f *os.File) error { return table.Write(f, ImageSize) })
}

func image(t testing.TB, writeTable func(*os.File) error) []byte {
	t.Helper()
	f := File(t, make([]byte, ImageSize))
	require.NoError(t, writeTable(f))
	content := Content(t, f.Name())
	copy(content, BootCode)
	_, _ = rand.Read(content[MiB : 3*MiB])
	return content
}

// FAT returns a FAT12, FAT16 or FAT32 file system that holds empty files.
func FAT(t *testing.T, bits int, files ...string) []byte {
	t.Helper()
	return makeFAT(t, bits, files, nil)
}

// FATHolding is FAT for files that have content.
func FATHolding(t *testing.T, bits int, files map[string][]byte) []byte {
	t.Helper()
	return makeFAT(t, bits, slices.Sorted(maps.Keys(files)), files)
}

func makeFAT(t *testing.T, bits int, files []string, contents map[string][]byte) []byte {
	t.Helper()
	size := map[int]int64{12: 2, 16: 16, 32: 40}[bits] * MiB
	f := File(t, make([]byte, size))
	var system filesystem.FileSystem
	var err error
	switch storage := file.New(f, false); bits {
	case 12:
		system, err = fat12.Create(storage, size, 0, 512, "ESP", true)
	case 16:
		system, err = fat16.Create(storage, size, 0, 512, "ESP", true)
	default:
		system, err = fat32.Create(storage, size, 0, 512, "ESP", true)
	}
	require.NoError(t, err)
	for _, name := range files {
		require.NoError(t, system.Mkdir(path.Dir(name)))
		made, err := system.OpenFile(name, os.O_CREATE|os.O_RDWR)
		require.NoError(t, err)
		if content := contents[name]; content != nil {
			_, err = made.Write(content)
			require.NoError(t, err)
		}
		require.NoError(t, made.Close())
	}
	return Content(t, f.Name())
}

// EFIProgram returns the headers of a program, with or without a table of signatures.
func EFIProgram(signed bool) []byte {
	optional := pe.OptionalHeader64{Magic: 0x20b, NumberOfRvaAndSizes: 16}
	if signed {
		optional.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY] = pe.DataDirectory{VirtualAddress: 4096, Size: 1500}
	}
	program := []byte("MZ" + strings.Repeat("\x00", 58) + "\x40\x00\x00\x00PE\x00\x00")
	for _, header := range []any{pe.FileHeader{Machine: pe.IMAGE_FILE_MACHINE_AMD64}, optional} {
		program, _ = binary.Append(program, binary.LittleEndian, header) // Both have a fixed size.
	}
	return program
}

// UEFIImage returns a GPT disk whose one partition is an EFI system partition.
func UEFIImage(t *testing.T, volume []byte) []byte {
	t.Helper()
	image := Partitioned(t, len(volume)+2*MiB,
		"label: gpt", fmt.Sprintf("start=2048, size=%d, type=U, uuid=%s", len(volume)/512, ESPGUID))
	copy(image[MiB:], volume)
	return image
}

// File returns an open file with the given content.
func File(t testing.TB, content []byte) *os.File {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	_, err = f.Write(content)
	require.NoError(t, err)
	return f
}

// Content returns all of a file.
func Content(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

// Digest returns the form of beskar7.target-digest.
func Digest(content []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(content))
}

// ReadFAT returns the label and the files of a FAT file system.
func ReadFAT(t *testing.T, volume []byte) (label string, files map[string]string) {
	t.Helper()
	system, err := fat12.Read(file.New(File(t, volume), true), int64(len(volume)), 0, 512)
	require.NoError(t, err)
	entries, err := system.ReadDir(".")
	require.NoError(t, err)
	files = map[string]string{}
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		opened, err := system.Open(entry.Name())
		require.NoError(t, err)
		// In one read: a later one, from within a cluster, would pass the file's end.
		content := make([]byte, info.Size())
		_, err = io.ReadFull(opened, content)
		require.NoError(t, err)
		files[entry.Name()] = string(content)
	}
	return system.Label(), files
}

// Tree writes files to a new directory, such as a copy of /sys, and returns its
// path. A content of "-> target" makes a symbolic link.
func Tree(t *testing.T, files map[string]string) string {
	t.Helper()
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			tree[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, tree))
	return root
}
