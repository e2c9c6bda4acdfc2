package bundle

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/klauspost/compress/gzip"
)

// compression is low, since there is near a gigabyte to pack.
const compression = 2

// Pack writes a .tar.gz whose one directory, top, is laid out like a prefix.
func (b Bundle) Pack(ctx context.Context, out io.Writer, top string) error {
	prefix := Bundle{command: {Link: path.Join("..", libDir, path.Base(command))}}
	for name, file := range b {
		prefix[path.Join(libDir, name)] = file
	}
	packed, err := gzip.NewWriterLevel(out, compression)
	if err != nil {
		return err
	}
	entries := archive{tar.NewWriter(packed), time.Now().Truncate(time.Second)}
	if err := prefix.writeTo(ctx, entries, top); err != nil {
		return err
	}
	if err := entries.Close(); err != nil {
		return err
	}
	return packed.Close()
}

// archive is a sink whose entries all belong to root.
type archive struct {
	*tar.Writer
	made time.Time
}

func (a archive) directory(name string) error {
	return a.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: a.made})
}

func (a archive) link(name, target string) error {
	return a.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777, ModTime: a.made})
}

func (a archive) file(name string, mode fs.FileMode, size int64, content io.Reader) error {
	err := a.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(mode), Size: size, ModTime: a.made})
	if err == nil {
		_, err = io.Copy(a, content)
	}
	return err
}
