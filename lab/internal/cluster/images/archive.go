package images

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/beskar7-lab/beskar7/internal/ociimage"
)

// writeArchive writes an image that runs one program: the file at source, placed
// at program, over the directory base if there is one. Its layer is not compressed,
// which saves seconds at each start of a lab.
func writeArchive(archive, imageName, base, source, program string) error {
	return ociimage.Image{Name: imageName, Base: base, Source: source, Program: program}.WriteUncompressed(archive)
}

// Unzip copies a user's archive, without its gzip compression if it has any.
func Unzip(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	var plain io.Reader
	if plain, err = gzip.NewReader(source); errors.Is(err, gzip.ErrHeader) {
		plain = source
		_, err = source.Seek(0, io.SeekStart)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", from, err)
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(target, plain); err != nil {
		err = fmt.Errorf("copying %s: %w", from, err)
	}
	return errors.Join(err, target.Close())
}
