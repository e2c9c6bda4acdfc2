package initramfs

import (
	"io/fs"
	"path"
	"slices"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/beskar7-lab/beskar7/internal/debian"
)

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
