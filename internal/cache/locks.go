package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

// lockFile is locked by the one process that builds an entry of that name.
func (d Dir) lockFile(name string) string { return filepath.Join(string(d), "."+name+".lock") }

// lockTimeout is far longer than the slowest image takes to build.
const lockTimeout = time.Hour

// AwaitLock takes a shared or an exclusive lock on a file, as flock does, unless ctx ends first.
func AwaitLock(ctx context.Context, file *os.File, how int) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, lockTimeout, true, func(context.Context) (bool, error) {
		err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
}

// held has the directories that Get has handed out, open and with a shared lock. The lock
// is the only sign that a lab which is still starting uses them.
var held struct {
	sync.Mutex
	directories []*os.File
}

// hold reports whether a directory exists, and if so locks it against Remove.
func hold(ctx context.Context, path string) (found bool, err error) {
	dir, err := os.Open(path)
	if err != nil {
		_, err = os.Stat(path)
		return err == nil, nil
	}
	// Where a directory cannot be locked at all, Remove cannot lock it either.
	if err := AwaitLock(ctx, dir, unix.LOCK_SH); err != nil && ctx.Err() != nil {
		return false, errors.Join(fmt.Errorf("waiting for the removal of %s: %w", path, err), dir.Close())
	}
	if !IsAt(dir, path) {
		return false, dir.Close()
	}
	held.Lock()
	defer held.Unlock()
	if slices.ContainsFunc(held.directories, func(other *os.File) bool { return IsAt(other, path) }) {
		return true, dir.Close()
	}
	held.directories = append(held.directories, dir)
	return true, nil
}

// TryLock opens a file or a directory with the flags, and locks it until every copy of the
// result is closed. It returns busy if another has the lock, or has just removed the file.
func TryLock(path string, flags int, busy error) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|flags, 0o644)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || (err == nil && !IsAt(file, path)) {
		err = busy
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// IsAt reports whether an open file is still the one at path. A lock on one that has
// been removed or replaced since guards nothing.
func IsAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(opened, current)
}
