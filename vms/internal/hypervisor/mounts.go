package hypervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// inMountNamespace calls f on a thread that has a mount namespace of its own.
// The programs that f starts inherit it; the rest of this process does not.
func inMountNamespace(f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// /proc shows the main thread's namespaces as those of the process,
			// and that thread never ends. Holding it forces the use of another.
			defer runtime.UnlockOSThread()
			result <- inMountNamespace(f)
			return
		}
		// The thread stays locked, so it ends with this goroutine.
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			result <- fmt.Errorf("creating a mount namespace, which needs root: %w", err)
			return
		}
		if err := mount("", "/", "", unix.MS_REC|unix.MS_SLAVE); err != nil {
			result <- err
			return
		}
		result <- f()
	}()
	return <-result
}

// isolate puts the files in dir in the place of the host's libvirt files.
func isolate(dir string) error {
	// With no cgroups in sight, libvirtd leaves the host's hierarchy alone.
	for unix.Unmount("/sys/fs/cgroup", unix.MNT_DETACH) == nil {
		continue // Several file systems may be stacked there.
	}
	for _, path := range privatePaths {
		if _, err := os.Stat(path.target); errors.Is(err, fs.ErrNotExist) {
			if err := makeMountPoint(path.target); err != nil {
				return err
			}
		}
		if err := mount(filepath.Join(dir, path.source), path.target, "", unix.MS_BIND); err != nil {
			return err
		}
	}
	return nil
}

// makeMountPoint creates a directory that only this mount namespace sees. It covers
// the parent with a tmpfs, and binds the parent's entries back into it.
func makeMountPoint(path string) error {
	parent := filepath.Dir(path)
	covered, err := os.Open(parent)
	if err != nil {
		return err
	}
	defer covered.Close()
	entries, err := covered.ReadDir(-1)
	if err != nil {
		return err
	}
	if err := mount("tmpfs", parent, "tmpfs", 0); err != nil {
		return err
	}
	for _, entry := range entries {
		source := fmt.Sprintf("/proc/thread-self/fd/%d/%s", covered.Fd(), entry.Name())
		// The host may have removed the entry since it was listed.
		if err := restore(source, filepath.Join(parent, entry.Name()), entry.Type()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Mkdir(path, 0o700)
}

// restore makes source appear at target, which does not exist yet.
func restore(source, target string, kind fs.FileMode) error {
	var err error
	switch kind {
	case fs.ModeSymlink:
		destination, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(destination, target)
	case fs.ModeDir:
		err = os.Mkdir(target, 0o700)
	default:
		err = os.WriteFile(target, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return mount(source, target, "", unix.MS_BIND|unix.MS_REC)
}

func mount(source, target, fsType string, flags uintptr) error {
	if err := unix.Mount(source, target, fsType, flags, ""); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}
