// Package staging writes files under a temporary name and then renames them, so that
// none is seen half written.
package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/internal/cache"
)

// In calls do with the empty directory scratch, while it holds a lock on the parent. The
// caller always uses the same path, so that the next run removes what a killed one left.
func In(scratch, product string, do func(scratch string) error) (err error) {
	lock, err := cache.TryLock(filepath.Dir(scratch), 0, fmt.Errorf("another %s is being written there; let it finish", product))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	return do(scratch)
}

// Replace renames the directory staged to dir. An older dir ends up in staged's parent.
func Replace(staged, dir string) error {
	if unix.Renameat2(unix.AT_FDCWD, staged, unix.AT_FDCWD, dir, unix.RENAME_EXCHANGE) == nil {
		return nil
	}
	// Either dir does not exist, or the file system cannot exchange two names.
	older := staged + ".older"
	if err := os.Rename(dir, older); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := os.Rename(staged, dir)
	if err != nil {
		_ = os.Rename(older, dir) // There may be none to put back.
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
