package debian

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/process"
)

// System is a whole Debian installation. Building one needs root.
type System struct {
	Suite string
	// Packages are separated by commas.
	Packages string
	// Recipe is embedded. Its Directory holds customize.sh, which gets the system's
	// root directory as $1, and whatever that reads.
	Recipe    fs.FS
	Directory string
	// Inputs maps more names in that directory to files. They are linked there, so that
	// no user-supplied path passes through a shell.
	Inputs map[string]string
}

// Workspace is where a build works: a directory that it creates, and its log.
type Workspace struct{ Scratch, Log string }

// Key returns the cache key of an image that is made of the system and the values.
func (s System) Key(name string, values ...string) cache.Key {
	key := cache.Key{Name: name, Values: append([]string{s.Suite, s.Packages}, values...)}
	for _, input := range slices.Sorted(maps.Keys(s.Inputs)) {
		key.Files = append(key.Files, s.Inputs[input])
	}
	// Reading what is embedded cannot fail.
	_ = fs.WalkDir(s.Recipe, s.Directory, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(s.Recipe, path)
		key.Values = append(key.Values, path, string(content))
		return nil
	})
	return key
}

// Bootstrap installs the system at target: a directory, or a file that ends in .tar.
func (s System) Bootstrap(ctx context.Context, workspace Workspace, target string) error {
	if err := os.CopyFS(workspace.Scratch, s.Recipe); err != nil {
		return err
	}
	for name, input := range s.Inputs {
		if err := os.Symlink(input, filepath.Join(workspace.Scratch, s.Directory, name)); err != nil {
			return err
		}
	}
	source, err := mmdebstrapArgs(s.Suite, target)
	if err != nil {
		return err
	}
	err = s.Run(ctx, workspace, "mmdebstrap", append([]string{
		"--mode=root", "--variant=apt", "--include=" + s.Packages,
		`--dpkgopt=path-exclude=/usr/share/man/*`, `--dpkgopt=path-exclude=/usr/share/locale/*`,
		`--customize-hook=cd "$RECIPE" && sh customize.sh "$1"`,
	}, source...)...)
	if err != nil {
		return fmt.Errorf("%w\nThe build downloads Debian's packages: check the network, or set %s", err, mirrorVariable)
	}
	return nil
}

// Run runs a program in the copy of the recipe's directory that Bootstrap has made.
func (s System) Run(ctx context.Context, workspace Workspace, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	path, err := preferGNU(os.Getenv("PATH"), filepath.Join(workspace.Scratch, ".gnu"))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = filepath.Join(workspace.Scratch, s.Directory)
	cmd.Env = append(os.Environ(), "PATH="+path, "TMPDIR="+workspace.Scratch, "RECIPE="+cmd.Dir)
	// In namespaces of its own, a killed build leaves no children or mounts behind.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	return process.Run(program, workspace.Log, cmd)
}
