// Package hostdeps lists what the project needs from the operating system's
// packages, and finds it. The set-up program installs from this list, and
// b7lab doctor checks against it.
package hostdeps

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Python is the distribution's own interpreter. Only it can import the
// distribution's libvirt module, and it may not be the first python3 on PATH.
const Python = "/usr/bin/python3"

// Path returns the PATH for everything that a lab runs as root, and on which its
// commands are looked for. It includes the sbin directories, which Debian leaves off
// an ordinary user's.
func Path() string {
	return "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
}

// Host is a view of a machine's files.
type Host struct {
	// Root is the machine's root directory.
	Root fs.FS
	// Path is the user's PATH.
	Path string
	// Platform is in Go's words, as in linux/amd64.
	Platform string
}

// Local returns the machine that this process runs on.
func Local() Host {
	return Host{Root: os.DirFS("/"), Path: os.Getenv("PATH"), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

// Stat describes the file at an absolute path.
func (h Host) Stat(file string) (fs.FileInfo, error) {
	return fs.Stat(h.Root, inRoot(file))
}

// ReadFile returns the content of the file at an absolute path.
func (h Host) ReadFile(file string) ([]byte, error) {
	return fs.ReadFile(h.Root, inRoot(file))
}

// Command returns the path of a command on the user's PATH, or "".
func (h Host) Command(name string) string {
	return h.search(h.Path, name)
}

// systemCommand returns the path of a command on the lab's PATH, or "".
func (h Host) systemCommand(name string) string {
	return h.search(Path(), name)
}

func (h Host) search(directories, name string) string {
	for _, dir := range filepath.SplitList(directories) {
		if file := path.Join(dir, name); path.IsAbs(file) && h.executable(file) {
			return file
		}
	}
	return ""
}

// PythonName returns the versioned name of Python, such as python3.11, or ""
// if Python is not a link to one.
func (h Host) PythonName() string {
	target, err := fs.ReadLink(h.Root, inRoot(Python))
	if name := path.Base(target); err == nil && strings.HasPrefix(name, "python3.") {
		return name
	}
	return ""
}

func (h Host) executable(file string) bool {
	info, err := h.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func (h Host) hasAny(patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, err := fs.Glob(h.Root, inRoot(pattern))
		return err == nil && len(matches) > 0
	})
}

func inRoot(file string) string {
	return strings.TrimPrefix(path.Clean(file), "/")
}
