package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/output/terminal"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Env returns the variables, as NAME=value, that point kubectl, clusterctl, Tilt and b7lab
// at the running lab, and, unless it is minimal, those of the cluster templates.
func (l *Lab) Env(ctx context.Context) ([]string, error) {
	access, template, err := l.variables(ctx)
	return append(access, template...), err
}

func (l *Lab) variables(ctx context.Context) (access, template []string, err error) {
	description, err := l.describe(ctx)
	if err != nil {
		return nil, nil, err
	}
	access = []string{
		"B7LAB_NAME=" + l.Name(),
		"KUBECONFIG=" + l.Kubeconfig(),
		"PATH=" + l.searchPath(os.Getenv("PATH")),
		// Otherwise clusterctl looks for a newer release on the internet after each command.
		"CLUSTERCTL_DISABLE_VERSIONCHECK=true",
		// So would Tilt, whatever its Tiltfile says. Nothing can listen on this port.
		"TILT_CLOUD_ADDRESS=localhost:0",
		"TILT_DISABLE_ANALYTICS=true",
	}
	if _, whole := description.Images[control.KubeadmOS]; !whole {
		return access, nil, nil
	}
	image, err := osImage(description, OSPreferred, OSKubeadm)
	variables := templateVariables(description, image, endpointAddress(0))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		template = append(template, name+"="+variables[name])
	}
	return access, template, err
}

// searchPath puts the lab's commands before those of a PATH. The lab's directory of links goes
// when the lab does, and a shell remembers where it found a command. So b7lab must be found
// in its own directory first. Only a directory with a colon, which no PATH can hold, is left out.
func (l *Lab) searchPath(path string) string {
	ours := []string{l.paths.Bin()}
	if b7lab, err := os.Readlink(filepath.Join(l.paths.Bin(), tools.B7lab)); err == nil && !strings.Contains(b7lab, ":") {
		ours = slices.Insert(ours, 0, filepath.Dir(b7lab))
	}
	others := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return slices.Contains(ours, dir) })
	return strings.Join(append(ours, others...), ":")
}

// Command is a program to run inside the lab.
type Command struct {
	// Args holds the program's name and its arguments. No shell reads them.
	Args                  []string
	Stdin, Stdout, Stderr *os.File
	// Dir is the directory to run in. Empty means the current one.
	Dir string
	// Signals, if it is not nil, are passed on to the program.
	Signals <-chan os.Signal
}

// Exec runs a program in the lab's network, as the lab's owner and with Env. A
// template's variable that is set already keeps its value. It returns the exit status,
// which is 128 plus the number of a signal that ended the program. The program is
// killed when ctx ends.
func (l *Lab) Exec(ctx context.Context, command Command) (int, error) {
	if len(command.Args) == 0 || command.Stdin == nil || command.Stdout == nil || command.Stderr == nil {
		return 0, errors.New("a command needs a program and three files")
	}
	access, template, err := l.variables(ctx)
	if err != nil {
		return 0, err
	}
	run := &control.Command{Args: command.Args, Env: slices.Concat(template, os.Environ(), access)}
	if run.Dir, err = filepath.Abs(command.Dir); err != nil {
		return 0, err
	}
	if run.Path, err = l.findProgram(command.Args[0], run.Dir); err != nil {
		return 0, fmt.Errorf("%w; install it, or give its path", err)
	}
	files := []*os.File{command.Stdin, command.Stdout, command.Stderr}
	if run.Terminal = terminal.Is(command.Stdin) && terminal.Is(command.Stdout); run.Terminal {
		relay, err := terminal.NewRelay(command.Stdin, command.Stdout)
		if err != nil {
			return 0, err
		}
		defer relay.Close()
		for i, file := range files {
			if terminal.Is(file) {
				files[i] = relay.Device
			}
		}
	}
	var status int
	err = l.call(ctx, control.Call{Request: control.Request{Op: control.Exec, Command: run}, Files: files, Signals: command.Signals}, &status)
	return status, err
}

// findProgram looks for a program as a shell would, in dir and with Env.
func (l *Lab) findProgram(name, dir string) (string, error) {
	if !strings.Contains(name, "/") {
		if path, err := exec.LookPath(filepath.Join(l.paths.Bin(), name)); err == nil {
			return path, nil
		}
	} else if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	return exec.LookPath(name)
}
