package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	partialSuffix = ".partial"
	removedSuffix = ".removed"
	// A cache may be any directory, even a home, so only these names are the project's.
	ownName = `(node|kubeadm|tiny|inspector|inspector-full|(?:containers|debian|kubeadm)-[a-z0-9][a-z0-9.+-]*)`
	ownHash = `-[0-9a-f]{16}`
)

// Stage says whether an entry is complete.
type Stage int

// The stages.
const (
	Complete Stage = iota
	// Partial is being built, or was left by a build that was killed.
	Partial
	// Removed is being deleted, or was left by an interrupted removal.
	Removed
)

var namePatterns = map[Stage]*regexp.Regexp{
	Complete: regexp.MustCompile(`^` + ownName + ownHash + `$`),
	Partial:  regexp.MustCompile(`^\.` + ownName + `\` + partialSuffix + `$`),
	Removed:  regexp.MustCompile(`^\.` + ownName + ownHash + `\` + removedSuffix + `$`),
}

// Entry is a directory that Get has made.
type Entry struct {
	Path string
	// Name is that of its Key.
	Name  string
	Stage Stage
	Built time.Time
}

// Entries lists the real directories that have an entry's name, and its lock file beside them.
func (d Dir) Entries() ([]Entry, error) {
	files, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []Entry
	for _, file := range files {
		for stage, pattern := range namePatterns {
			found := pattern.FindStringSubmatch(file.Name())
			if found == nil || !file.IsDir() {
				continue
			}
			if lock, err := os.Lstat(d.lockFile(found[1])); err != nil || !lock.Mode().IsRegular() || lock.Size() > 0 {
				continue
			}
			if info, err := file.Info(); err == nil {
				entries = append(entries, Entry{filepath.Join(string(d), file.Name()), found[1], stage, info.ModTime()})
			}
		}
	}
	return entries, err
}

// Size returns the bytes that the entry takes on disk.
func (e Entry) Size() (bytes int64, err error) {
	const blockSize = 512
	linked := map[uint64]bool{}
	err = filepath.WalkDir(e.Path, func(_ string, file fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := file.Info()
		if err != nil {
			return err
		}
		if stat := info.Sys().(*syscall.Stat_t); !linked[stat.Ino] {
			bytes += stat.Blocks * blockSize
			if stat.Nlink > 1 {
				linked[stat.Ino] = true
			}
		}
		return nil
	})
	return bytes, err
}

// ErrBusy is returned for an entry that a process is building, using or removing.
var ErrBusy = errors.New("a running command has it")

// Busy reports whether Remove would return ErrBusy.
func (e Entry) Busy() bool {
	lock, err := e.lock()
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, ErrBusy)
}

func (e Entry) lock() (*os.File, error) {
	if e.Stage == Partial {
		return TryLock(Dir(filepath.Dir(e.Path)).lockFile(e.Name), unix.O_NOFOLLOW, ErrBusy)
	}
	return TryLock(e.Path, unix.O_NOFOLLOW|unix.O_DIRECTORY, ErrBusy)
}

// Remove deletes the entry, unless check returns an error. No process can get the
// entry from the time that check is called.
func (e Entry) Remove(check func() error) error {
	lock, err := e.lock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if err := check(); err != nil {
		return err
	}
	path := e.Path
	if e.Stage == Complete {
		// Rename it first, so that Get never returns a half-deleted entry.
		path = filepath.Join(filepath.Dir(e.Path), "."+filepath.Base(e.Path)+removedSuffix)
		if err := errors.Join(os.RemoveAll(path), os.Rename(e.Path, path)); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(path); err != nil {
		return fmt.Errorf("%w; delete %s with sudo", err, path)
	}
	return nil
}
