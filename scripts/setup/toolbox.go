package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// tool is one file or directory in the toolbox.
type tool struct {
	name string
	// version changes whenever the content should.
	version func() string
	// condaPackage, if set, is the conda-forge package that holds the tool.
	condaPackage string
	// previous is set for a program of the previous Kubernetes release, whose name ends in previousSuffix.
	previous bool
	// compiled is set for a tool that needs nothing but Go, and keeps the processor busy.
	compiled bool
	// create makes the tool at a path without conda, and progress is printed first.
	create   func(ctx context.Context, path string) error
	progress string
}

func pinned(version string) func() string {
	return func() string { return version }
}

// toolbox is the directory that holds the tools, with a record of their versions.
type toolbox string

func (b toolbox) path(name string) string   { return filepath.Join(string(b), name) }
func (b toolbox) record(name string) string { return filepath.Join(string(b), ".versions", name) }

// scratch is on the toolbox's file system, so that a rename moves a finished
// tool into place. It is emptied whenever the toolbox is opened or closed.
func (b toolbox) scratch(name string) string { return filepath.Join(string(b), ".scratch", name) }

// open makes the toolbox if need be, and locks it against other set-ups. It
// calls onWait if one of them holds it.
func (b toolbox) open(ctx context.Context, onWait func()) (closeBox func(), err error) {
	if err := os.MkdirAll(b.record(""), 0o755); err != nil {
		return nil, err
	}
	directory, err := os.Open(string(b))
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, directory, onWait); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock %s: %w", b, err), directory.Close())
	}
	closeBox = func() {
		_ = os.RemoveAll(b.scratch(""))
		_ = directory.Close()
	}
	if err := errors.Join(os.RemoveAll(b.scratch("")), os.Mkdir(b.scratch(""), 0o755)); err != nil {
		closeBox()
		return nil, fmt.Errorf("%w; make %s yours, or delete it", err, b)
	}
	return closeBox, nil
}

// lock polls by hand because this program may import only the standard library.
func lock(ctx context.Context, file *os.File, onWait func()) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	for first := true; ; first = false {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if first {
			onWait()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// has reports whether the tool is there, at its version.
func (b toolbox) has(t tool) bool {
	if _, err := os.Stat(b.path(t.name)); err != nil {
		return false
	}
	version, err := os.ReadFile(b.record(t.name))
	return err == nil && string(version) == t.version()
}

// install has create make the tool at a scratch path, and then gives it its
// name. A failure leaves the previous version in place.
func (b toolbox) install(t tool, create func(path string) error) error {
	if err := create(b.scratch(t.name)); err != nil {
		return fmt.Errorf("cannot install %s: %w", t.name, err)
	}
	// Without a record, an interruption from here on means a new installation.
	if err := os.Remove(b.record(t.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A rename replaces a file, but not a directory.
	if old, err := os.Lstat(b.path(t.name)); err == nil && old.IsDir() {
		if err := os.Rename(b.path(t.name), b.scratch(t.name+".old")); err != nil {
			return err
		}
	}
	if err := os.Rename(b.scratch(t.name), b.path(t.name)); err != nil {
		return err
	}
	return os.WriteFile(b.record(t.name), []byte(t.version()), 0o644)
}
