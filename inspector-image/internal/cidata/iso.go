package cidata

import (
	"bytes"
	"os"
	"path/filepath"

	backend "github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const isoBlockSize = 2048

// formatISO returns an ISO 9660 volume that holds files. Its first 32 KiB are unused.
func formatISO(label string, files []file) ([]byte, error) {
	// go-diskfs takes the files from a directory, and a ramdisk starts without a temporary one.
	if err := os.MkdirAll(os.TempDir(), 0o755); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", label)
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // It is in memory, and goes with the next boot.
	// The outer directory keeps the files private. Their own modes go into the volume.
	tree := filepath.Join(dir, "tree")
	for _, f := range files {
		name := filepath.Join(tree, f.name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(name, f.content, 0o644); err != nil {
			return nil, err
		}
	}
	volume := make([]byte, Size)
	system, err := iso9660.Create(backend.New(memoryFile{bytes.NewReader(volume), volume}, false), Size, 0, isoBlockSize, tree)
	if err != nil {
		return nil, err
	}
	return volume, system.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: label})
}
