// Package staging makes files out of sight, so that none is seen half written.
package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// In gives do the empty directory scratch, while it holds a lock on the parent.
// With one name for scratch, the next run removes what a killed one left.
func In(scratch, product string, do func(scratch string) error) (err error) {
	lock, err := os.Open(filepath.Dir(scratch))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another %s is being written there; let it finish", product)
	} else if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	return do(scratch)
}

// Replace renames the directory staged to directory. An older one ends up in staged's parent.
func Replace(staged, directory string) error {
	if unix.Renameat2(unix.AT_FDCWD, staged, unix.AT_FDCWD, directory, unix.RENAME_EXCHANGE) == nil {
		return nil
	}
	// There is none, or the file system cannot exchange two names.
	older := staged + ".older"
	if err := os.Rename(directory, older); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := os.Rename(staged, directory)
	if err != nil {
		_ = os.Rename(older, directory) // There may be none to put back.
	}
	return err
}

// Link makes path a symbolic link to target in one step, in place of any earlier one.
func Link(target, path string) error {
	staged := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
	_ = os.Remove(staged) // Only a killed run leaves one.
	if err := os.Symlink(target, staged); err != nil {
		return err
	}
	return os.Rename(staged, path)
}
