package bootmedium

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/iso9660"
)

// ErrNotBase is returned for an image that lacks a placeholder.
var ErrNotBase = errors.New("the image is no base image for virtual media; use " + BaseFile + " from a release")

// Base is a base image. It is safe for concurrent use if its reader is.
type Base struct {
	image        io.ReaderAt
	size         int64
	placeholders map[string]iso9660.Extent
}

// Placeholders returns the files that the root directory of a base image must have.
func Placeholders() map[string][]byte {
	files, _ := render("", Settings{}) // Nothing always fits.
	files[SettingsFile] = append(files[SettingsFile], make([]byte, SettingsSize-len(files[SettingsFile]))...)
	return files
}

// Open finds the placeholders in an ISO 9660 image, with five reads. An error of the
// reader is passed on, and any other is ErrNotBase.
func Open(image io.ReaderAt, size int64) (*Base, error) {
	b := &Base{image: io.NewSectionReader(image, 0, size), size: size, placeholders: map[string]iso9660.Extent{}}
	root, err := iso9660.Root(b.image)
	if err != nil {
		return nil, unreadable(err)
	}
	placeholders := Placeholders()
	for _, name := range slices.Sorted(maps.Keys(placeholders)) {
		content, err := readFile(b.image, root, name, len(placeholders[name]))
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(content, placeholders[name]) {
			return nil, fmt.Errorf("%w: its %s is not the placeholder", ErrNotBase, name)
		}
		b.placeholders[name] = root[name]
	}
	return b, nil
}

func readFile(image io.ReaderAt, root map[string]iso9660.Extent, name string, size int) ([]byte, error) {
	if root[name].Size != int64(size) {
		return nil, fmt.Errorf("%w: it has no %s of %d bytes", ErrNotBase, name, size)
	}
	content, err := root[name].Read(image)
	return content, unreadable(err)
}

func unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, iso9660.ErrFormat), errors.Is(err, iso9660.ErrShort):
		return fmt.Errorf("%w: %w", ErrNotBase, err)
	}
	return fmt.Errorf("reading the image: %w", err)
}

// Size is the size of the base, and of every medium that is made of it.
func (b *Base) Size() int64 { return b.size }

// With returns a run's medium. It holds only the settings in memory, and reads the rest
// from the base on demand. Errors repeat nothing of the settings.
func (b *Base) With(settings Settings) (*io.SectionReader, error) {
	parameters, err := settings.Params.Line()
	if err != nil {
		return nil, err
	}
	files, err := render(parameters, settings)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(overlay{b, files}, 0, b.size), nil
}

// overlay has the new start of each placeholder. None is shorter than what it replaces.
type overlay struct {
	*Base
	files map[string][]byte
}

func (o overlay) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.image.ReadAt(p, offset)
	for name, content := range o.files {
		at := o.placeholders[name].Offset
		if start, end := max(offset, at), min(offset+int64(n), at+int64(len(content))); start < end {
			copy(p[start-offset:end-offset], content[start-at:])
		}
	}
	return n, err
}
