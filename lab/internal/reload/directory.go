// Package reload replaces a program inside a running container. A new image and a new
// pod would take many times as long. The two sides share a directory: the host puts
// builds there, and the container's Runner says what became of each.
package reload

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/staging"
)

// Directory is the shared directory, as one side sees it.
type Directory string

// The names in it. The programs are the caller's to put there.
const (
	RunnerProgram = "reloader"
	DelveProgram  = "dlv"

	current     = "manager"
	buildPrefix = "manager-"
	outcomes    = "outcomes"
)

const (
	// InNode and InPod are where the directory is mounted.
	InNode           = "/kind/reload"
	InPod  Directory = "/reload"
	// DebugFlag, as the runner's first argument, runs the program under Delve.
	DebugFlag = "--under-delve"
	// DelvePort is where Delve listens, on the pod's loopback.
	DelvePort = 2345
)

// Path returns that of a file in the directory.
func (f Directory) Path(name string) string { return filepath.Join(string(f), name) }

// Create makes the directory. The container's user is a stranger to the host and may write
// in it, so its parent must keep other users out.
func (f Directory) Create() error {
	return errors.Join(os.MkdirAll(f.Path(outcomes), 0o755), os.Chmod(f.Path(outcomes), 0o777))
}

// Current names the build that is to run, if there is one.
func (f Directory) Current() string {
	build, _ := os.Readlink(f.Path(current))
	return build
}

// Offer makes a program on the same file system the current build, and names it. The
// file must be replaced, never rewritten, as go build does.
func (f Directory) Offer(program string) (build string, err error) {
	offered, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	if running, err := os.Stat(f.Path(current)); err == nil && os.SameFile(offered, running) {
		return f.Current(), nil
	}
	build = buildPrefix + strings.ToLower(rand.Text()[:8])
	if err := errors.Join(os.Chmod(program, 0o755), os.Link(program, f.Path(build))); err != nil {
		return "", err
	}
	if err := staging.Link(build, f.Path(current)); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, buildPrefix) && name != build {
			err = errors.Join(err, os.Remove(f.Path(name)))
		}
	}
	return build, err
}

// Outcome is what became of a build in one pod.
type Outcome struct {
	Build string
	// Failure is empty once it is ready.
	Failure string
}

func (f Directory) outcomeFile(pod string) string { return filepath.Join(f.Path(outcomes), pod) }

// Outcome returns the last that a pod's Runner has reported, or else the zero one.
func (f Directory) Outcome(pod string) (outcome Outcome) {
	file, err := os.Open(f.outcomeFile(pod))
	if err != nil {
		return outcome
	}
	defer file.Close()
	if json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&outcome) != nil {
		return Outcome{} // It is being written.
	}
	return outcome
}

func (f Directory) report(pod string, outcome Outcome) error {
	data, err := json.Marshal(outcome)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(f.outcomeFile(pod), data, 0o644), os.Chmod(f.outcomeFile(pod), 0o644))
}
