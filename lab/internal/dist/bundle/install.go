package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/staging"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Install puts the bundle in place of any earlier install, which stays whole
// until the new one is.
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
	if err := errors.Join(makeDirectories(lib), makeDirectories(filepath.Dir(p.Command()))); err != nil {
		return err
	}
	return staging.In(filepath.Join(lib, ".b7lab.partial"), "install", func(scratch string) error {
		if err := b.writeTo(ctx, disk(scratch), "new"); err != nil {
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
	// From a bin that is itself a link, ".." is not the prefix.
	bin, err := filepath.EvalSymlinks(filepath.Dir(p.Command()))
	if err != nil {
		return err
	}
	prefix, err := filepath.EvalSymlinks(string(p))
	if err != nil {
		return err
	}
	target, err := filepath.Rel(bin, filepath.Join(prefix, libDir, tools.B7lab))
	if err != nil {
		return err
	}
	return staging.Link(target, p.Command())
}

// flush is quicker than a sync of each of a few thousand files.
func flush(directory string) error {
	file, err := os.Open(directory)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}

// makeDirectories is os.MkdirAll without the umask.
func makeDirectories(directory string) error {
	if _, err := os.Stat(directory); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDirectories(filepath.Dir(directory)); err != nil {
		return err
	}
	if err := os.Mkdir(directory, 0o755); err != nil {
		return err
	}
	return os.Chmod(directory, 0o755)
}

// disk is a sink below a directory.
type disk string

func (d disk) path(name string) string        { return filepath.Join(string(d), name) }
func (d disk) directory(name string) error    { return makeDirectories(d.path(name)) }
func (d disk) link(name, target string) error { return os.Symlink(target, d.path(name)) }

func (d disk) file(name string, mode fs.FileMode, _ int64, content io.Reader) error {
	file, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}
