// Package state knows where a lab keeps its files, and whether it is running.
package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/reload"
)

// Directories that all labs share. Root owns them.
const (
	// Root holds a directory for each lab, for as long as the lab is up.
	Root = "/var/lib/b7lab"
	// LogRoot holds each lab's logs, which stay until its next start.
	LogRoot = "/var/log/b7lab"
	// StoreRoot holds the node image, unpacked, so that a start need not import it.
	StoreRoot = "/var/cache/b7lab"
)

// DefaultName is the name of the lab when none is chosen.
const DefaultName = "default"

// Command returns a b7lab command line for the named lab, for use in messages.
func Command(name, args string) string {
	if name == DefaultName {
		return "b7lab " + args
	}
	return "b7lab --name " + name + " " + args
}

// Paths locates the files of one lab.
type Paths struct {
	Name string
	// Dir and Logs belong to the lab's owner, and nobody else may enter them.
	Dir  string
	Logs string
}

// The limit keeps the lab's deepest socket within the 107 bytes of a socket path.
var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?$`)

// For returns the paths of the lab with the given name.
func For(name string) (Paths, error) {
	if !validName.MatchString(name) {
		return Paths{}, fmt.Errorf("%q cannot name a lab: use at most 24 lowercase letters, digits and inner hyphens", name)
	}
	return Paths{Name: name, Dir: filepath.Join(Root, name), Logs: filepath.Join(LogRoot, name)}, nil
}

// Names returns the names of the labs that have a directory, running or not.
func Names() (names []string) {
	entries, _ := os.ReadDir(Root) // It is absent until the first lab starts.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Socket is the control socket.
func (p Paths) Socket() string { return p.In("control.sock") }

// Kubeconfig has a context for each of the lab's clusters.
func (p Paths) Kubeconfig() string { return p.In("kubeconfig") }

// Bin holds links to the commands that the lab puts on its user's PATH.
func (p Paths) Bin() string { return p.In("bin") }

// Delivery is the directory with what an operator needs to enroll the hosts of a factory lab.
func (p Paths) Delivery() string { return p.In("delivery") }

// Dev holds what a developer builds for the running lab. It is the owner's.
func (p Paths) Dev() string { return p.In("dev") }

// Reload is mounted in each node, for new builds of the manager.
func (p Paths) Reload() reload.Directory { return reload.Directory(p.In("dev", "reload")) }

// Inspector is a link to the directory whose kernel and ramdisk the hosts boot.
func (p Paths) Inspector() string { return p.In("dev", "inspector") }

// In returns a path inside the lab's directory.
func (p Paths) In(elem ...string) string {
	return filepath.Join(append([]string{p.Dir}, elem...)...)
}

// Log returns the log file of one part of the lab.
func (p Paths) Log(part string) string { return filepath.Join(p.Logs, part+".log") }

// SupervisorLog takes the output of the lab's own processes.
func (p Paths) SupervisorLog() string { return p.Log("supervisor") }

// ViolationLog has a line for each time that an invariant was broken.
func (p Paths) ViolationLog() string { return p.Log("violations") }

// RunLock is held by the one command that is running scenarios.
func (p Paths) RunLock() string { return p.In("run.lock") }

// Cgroup names the control group that holds the lab's containers.
func (p Paths) Cgroup() string { return "b7lab-" + p.Name }

// Presence says whether a lab exists and is running.
type Presence int

// A lab runs for as long as its supervisor holds the lock on its directory. No
// process ID is trusted for this, so neither kill -9 nor a reboot can confuse it.
const (
	Absent Presence = iota
	Running
	// Abandoned is a directory without a supervisor.
	Abandoned
)

// Presence checks whether the lab is running.
func (p Paths) Presence() (Presence, error) {
	dir, err := os.Open(p.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Absent, nil
	case errors.Is(err, fs.ErrPermission):
		return Absent, fmt.Errorf("the lab %q belongs to another user; choose another with --name", p.Name)
	case err != nil:
		return Absent, err
	}
	defer dir.Close()
	switch err := unix.Flock(int(dir.Fd()), unix.LOCK_SH|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return Running, nil
	case err != nil:
		return Absent, fmt.Errorf("testing the lock on %s: %w", p.Dir, err)
	case !cache.IsAt(dir, p.Dir): // A supervisor has removed it while exiting.
		return Absent, nil
	}
	return Abandoned, nil
}

// ErrRunning is returned by Lock for a lab that has a supervisor.
var ErrRunning = errors.New("the lab has a supervisor")

// Lock creates the lab's directory if needed and locks it. The lock lasts until
// every copy of the returned file is closed.
func (p Paths) Lock() (*os.File, error) {
	if err := os.MkdirAll(p.Dir, 0o755); err != nil {
		return nil, err
	}
	return cache.TryLock(p.Dir, 0, ErrRunning)
}
