package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// DefaultPrefix needs no root.
const DefaultPrefix = "~/.local"

// Prefix is the absolute path of a directory to install in.
type Prefix string

// ParsePrefix joins the values of make's PREFIX and DESTDIR, which may be empty.
func ParsePrefix(prefix, destDir string) (Prefix, error) {
	dir, err := absolute(cmp.Or(prefix, DefaultPrefix))
	if err != nil {
		return "", fmt.Errorf("PREFIX: %w", err)
	}
	if destDir != "" {
		if destDir, err = absolute(destDir); err != nil {
			return "", fmt.Errorf("DESTDIR: %w", err)
		}
	}
	return Prefix(filepath.Join(destDir, dir)), nil
}

// absolute expands a leading ~, as not every shell does after "PREFIX=".
func absolute(dir string) (string, error) {
	first, rest, _ := strings.Cut(dir, "/")
	if name, found := strings.CutPrefix(first, "~"); found {
		home, err := homeOf(name)
		if err != nil {
			return "", fmt.Errorf("cannot tell where %s is (%w); write the path in full", first, err)
		}
		dir = filepath.Join(home, rest)
	}
	return filepath.Abs(dir)
}

func homeOf(name string) (string, error) {
	if name == "" {
		return os.UserHomeDir()
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}

// Lib returns the directory of the helper files.
func (p Prefix) Lib() string { return filepath.Join(string(p), libDir) }

// Command returns the path of the link to b7lab.
func (p Prefix) Command() string { return p.bin(tools.B7lab) }

func (p Prefix) bin(name string) string { return filepath.Join(string(p), binDir, name) }

// Check rejects a prefix in which an install would fail, or destroy what is not
// ours. Its error wraps fs.ErrPermission if the install could succeed as root.
func (p Prefix) Check() error {
	const hint = "move it away, or choose another PREFIX"
	if info, err := os.Lstat(p.Lib()); err == nil {
		entries, err := os.ReadDir(p.Lib())
		if errors.Is(err, fs.ErrPermission) {
			return err
		}
		if !info.IsDir() || len(entries) > 0 && !tools.Dir(p.Lib()).Installed() {
			return fmt.Errorf("%s is not a directory that `make install` made; %s", p.Lib(), hint)
		}
	}
	for _, name := range commands {
		if info, err := os.Lstat(p.bin(name)); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			return fmt.Errorf("%s is not a link that `make install` made; %s", p.bin(name), hint)
		}
	}
	for _, dir := range []string{filepath.Dir(p.Command()), filepath.Dir(p.Lib()), p.Lib()} {
		if err := writable(dir); err != nil {
			return err
		}
	}
	return nil
}

// writable checks a directory, or the nearest parent of one that is not there yet.
func writable(dir string) error {
	// With the slash, a regular file fails the check.
	err := unix.Access(dir+"/", unix.W_OK|unix.X_OK)
	if errors.Is(err, fs.ErrNotExist) && dir != "/" {
		return writable(filepath.Dir(dir))
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s (%w); choose another PREFIX", dir, err)
	}
	return nil
}
