package bundle

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/staging"
)

// Install replaces any earlier install, which stays intact until the new one is complete.
func (b Bundle) Install(ctx context.Context, p Prefix) error {
	if err := p.Check(); err != nil {
		return err
	}
	err := b.install(ctx, p)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot install; see that %s is yours and has room: %w", p, err)
	}
	return err
}

func (b Bundle) install(ctx context.Context, p Prefix) error {
	lib := filepath.Dir(p.Lib())
	if err := errors.Join(mkdirAll(lib), mkdirAll(filepath.Dir(p.Command()))); err != nil {
		return err
	}
	return staging.In(filepath.Join(lib, ".b7lab.partial"), "install", func(scratch string) error {
		if err := b.writeTo(ctx, disk(scratch).extract, "new"); err != nil {
			return err
		}
		if err := flush(scratch); err != nil {
			return err
		}
		if err := staging.Replace(filepath.Join(scratch, "new"), p.Lib()); err != nil {
			return err
		}
		return p.link()
	})
}

func (p Prefix) link() error {
	// If bin is a symbolic link, bin/.. is not the prefix.
	bin, err := filepath.EvalSymlinks(filepath.Dir(p.Command()))
	if err != nil {
		return err
	}
	prefix, err := filepath.EvalSymlinks(string(p))
	if err != nil {
		return err
	}
	target, err := filepath.Rel(bin, filepath.Join(prefix, libDir))
	if err != nil {
		return err
	}
	for _, name := range commands {
		if err := staging.Link(filepath.Join(target, name), p.bin(name)); err != nil {
			return err
		}
	}
	return nil
}

// flush is quicker than a sync of each of a few thousand files.
func flush(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}

// mkdirAll is os.MkdirAll without the umask.
func mkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// disk is a directory to extract entries into.
type disk string

func (d disk) extract(header *tar.Header, content io.Reader) error {
	path, mode := filepath.Join(string(d), header.Name), fs.FileMode(header.Mode)
	switch header.Typeflag {
	case tar.TypeDir:
		return mkdirAll(path)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}
