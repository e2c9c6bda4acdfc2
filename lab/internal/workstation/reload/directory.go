// Package reload replaces a program inside a running container. A new image and a new
// pod would take many times as long. The host and the container share a directory: the
// host puts builds there, and the container's Runner writes the outcome of each.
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

// The files in the directory. The caller copies the two programs there.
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

// Path returns the path of a file in the directory.
func (d Directory) Path(name string) string { return filepath.Join(string(d), name) }

// Create makes the directory. Any user may write outcomes, since the container's user is
// not one of the host's, so the parent directory must keep other users out.
func (d Directory) Create() error {
	return errors.Join(os.MkdirAll(d.Path(outcomes), 0o755), os.Chmod(d.Path(outcomes), 0o777))
}

// Current names the build that is to run, if there is one.
func (d Directory) Current() string {
	build, _ := os.Readlink(d.Path(current))
	return build
}

// Offer makes a program the current build, and returns the build's name. The build is a hard
// link, so the program must be on the same file system, and be replaced rather than rewritten
// when it changes. go build does that.
func (d Directory) Offer(program string) (build string, err error) {
	offered, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	if running, err := os.Stat(d.Path(current)); err == nil && os.SameFile(offered, running) {
		return d.Current(), nil
	}
	build = buildPrefix + strings.ToLower(rand.Text()[:8])
	if err := errors.Join(os.Chmod(program, 0o755), os.Link(program, d.Path(build))); err != nil {
		return "", err
	}
	if err := staging.Link(build, d.Path(current)); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, buildPrefix) && name != build {
			err = errors.Join(err, os.Remove(d.Path(name)))
		}
	}
	return build, err
}

// Outcome says whether a build became ready in one pod.
type Outcome struct {
	Build string
	// Failure is empty if the build is ready.
	Failure string
}

func (d Directory) outcomeFile(pod string) string { return filepath.Join(d.Path(outcomes), pod) }

// Outcome returns the last outcome that a pod's Runner has reported, or the zero value.
func (d Directory) Outcome(pod string) (outcome Outcome) {
	file, err := os.Open(d.outcomeFile(pod))
	if err != nil {
		return outcome
	}
	defer file.Close()
	_ = json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&outcome) // A damaged file is no outcome.
	return outcome
}
