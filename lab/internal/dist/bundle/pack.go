package bundle

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"
	"time"

	"github.com/klauspost/compress/gzip"
)

// compression is low, since there is near a gigabyte to pack.
const compression = 2

// Pack writes a .tar.gz whose one directory, top, is laid out like a prefix. Root owns every entry.
func (b Bundle) Pack(ctx context.Context, out io.Writer, top string) error {
	prefix := Bundle{command: {Link: path.Join("..", libDir, path.Base(command))}}
	for name, file := range b {
		prefix[path.Join(libDir, name)] = file
	}
	packed, _ := gzip.NewWriterLevel(out, compression) // Only a bad level can fail.
	entries, now := tar.NewWriter(packed), time.Now().Truncate(time.Second)
	add := func(header *tar.Header, content io.Reader) error {
		header.ModTime = now
		err := entries.WriteHeader(header)
		if err == nil && content != nil {
			_, err = io.Copy(entries, content)
		}
		return err
	}
	if err := prefix.writeTo(ctx, add, top); err != nil {
		return err
	}
	return errors.Join(entries.Close(), packed.Close())
}
