package tilt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// session is the directory through which a Tilt in the lab reaches the host.
type session string

// sessionVariable holds the session. The Tiltfile refuses to run without it.
const sessionVariable = "B7LAB_TILT_SESSION"

func (s session) socket() string { return filepath.Join(string(s), "host.sock") }

// opener is what Tilt runs for the space bar.
func (s session) opener() string { return filepath.Join(string(s), "xdg-open") }

// env is for Tilt. The lab has a /run of its own, without the user's directory.
func (s session) env() []string {
	return []string{sessionVariable + "=" + string(s), "XDG_RUNTIME_DIR=" + string(s), "BROWSER=" + s.opener(), "PATH=" + string(s) + ":" + os.Getenv("PATH")}
}

// openerScript detaches the browser, so that it outlasts Tilt.
const openerScript = `#!/bin/sh
exec %s tilt outside -- setsid --fork sh -c '${BROWSER:-xdg-open} "$0"' "$1" </dev/null >/dev/null 2>&1
`

// StartLab starts the lab that the settings describe, unless it runs.
func StartLab(ctx context.Context, l *lab.Lab) error {
	settings, err := LoadSettings()
	if err != nil {
		return err
	}
	return l.Up(ctx, settings.Lab)
}

// Run runs Tilt with the command's arguments, and returns its exit status.
//
// Tilt's ports ask for no password, and any user can connect to one on the host. So a Tilt that
// serves this project runs in the lab's network, and this process relays its ports for the owner
// alone. Any other Tilt command replaces this process.
func Run(ctx context.Context, l *lab.Lab, bin tools.Dir, command lab.Command) (int, error) {
	program, err := findTilt(bin)
	if err != nil {
		return 0, err
	}
	if !servesThisProject(command.Args) {
		err := syscall.Exec(program, append([]string{"tilt"}, command.Args...), os.Environ())
		return 0, fmt.Errorf("cannot run %s: %w", program, err)
	}
	if isInLab() {
		return 0, errors.New("no browser could reach a Tilt that is started under b7lab exec; run make tilt outside it")
	}
	if _, err := l.RESTConfig(ctx); err != nil {
		return 0, err
	}
	paths, _ := state.For(l.Name()) // lab.New has checked the name.
	command.Args = append([]string{program}, command.Args...)
	return runInLab(ctx, paths, bin.Path(tools.B7lab), command, l.Exec)
}

func runInLab(ctx context.Context, paths state.Paths, b7lab string, command lab.Command, inLab func(context.Context, lab.Command) (int, error)) (int, error) {
	dir, err := os.MkdirTemp(paths.Dev(), "tilt-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // What is left goes with the lab.
	h := hostSide{session: session(dir), owner: os.Getuid(), labSocket: paths.Socket()}
	if err := os.WriteFile(h.session.opener(), fmt.Appendf(nil, openerScript, printable.ShellQuoted(b7lab)), 0o700); err != nil {
		return 0, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: h.session.socket(), Net: "unix"})
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- control.Serve(ctx, listener, h.handle)
	}()
	command.Args = slices.Concat([]string{b7lab, "tilt", "inside", "--", dir}, command.Args)
	status, err := inLab(ctx, command)
	stop()
	return status, errors.Join(err, <-served)
}

func isInLab() bool {
	_, provisioning := net.InterfaceByName(network.ProvisioningBridge)
	_, bmcs := net.InterfaceByName(network.BMCBridge)
	return provisioning == nil && bmcs == nil
}

// servesThisProject reports whether Tilt's arguments start its server, in a checkout.
func servesThisProject(args []string) bool {
	i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	_, err := os.Stat("lab/cmd/b7lab")
	return err == nil && i >= 0 && (args[i] == "up" || args[i] == "ci")
}

// findTilt returns the checkout's Tilt, or else the user's own. A lab's tilt leads back here.
func findTilt(bin tools.Dir) (string, error) {
	candidates := []string{bin.Path(tools.Tilt)}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && !strings.HasPrefix(dir, state.Root+"/") {
			candidates = append(candidates, filepath.Join(dir, "tilt"))
		}
	}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	return "", errors.New("there is no Tilt on this machine; make tilt installs it")
}
