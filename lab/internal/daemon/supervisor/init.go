package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// runInit is the lab's PID 1. Reaping orphans takes a process of its own, since
// waiting for any child would steal the exit codes that os/exec waits for.
func runInit(paths state.Paths) error {
	if err := requireInsideLab(os.Getpid()); err != nil {
		return err
	}
	if err := mountPrivateView(); err != nil {
		return fmt.Errorf("cannot set up the lab's mounts: %w", err)
	}
	child := nextStage(stageServe, paths, inherited(controlFD), inherited(mgmtFD), inherited(targetFD))
	if err := startStage(child); err != nil {
		return err
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case pid == child.Process.Pid && status.ExitStatus() != 0:
			return fmt.Errorf("the lab's server ended with wait status %#x", status)
		case pid == child.Process.Pid:
			return nil
		}
	}
}

// mountPrivateView keeps the lab's mounts from reaching the host, shows the
// lab's own processes and links, and hides the sockets of the host's services.
func mountPrivateView() error {
	const (
		cgroups = "/sys/fs/cgroup"
		parked  = "/run/cgroup"
		plain   = unix.MS_NOSUID | unix.MS_NODEV
	)
	resolvConf, _ := filepath.EvalSymlinks("/etc/resolv.conf")
	for _, m := range []struct {
		source, target, kind string
		flags                uintptr
		options              string
	}{
		{"", "/", "", unix.MS_REC | unix.MS_SLAVE, ""},
		{"proc", "/proc", "proc", plain | unix.MS_NOEXEC, ""},
		{"tmpfs", "/run", "tmpfs", plain, "mode=755"},
		// Podman writes a cache here, whatever its configuration.
		{"tmpfs", "/var/lib/containers", "tmpfs", plain, "mode=700"},
		// A new sysfs comes without the cgroup mounts, so they are carried over.
		{cgroups, parked, "", unix.MS_BIND | unix.MS_REC, ""},
		{"sysfs", "/sys", "sysfs", plain | unix.MS_NOEXEC, ""},
		{parked, cgroups, "", unix.MS_MOVE, ""},
	} {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("%s: %w", m.target, err)
		}
	}
	// systemd-resolved keeps the file in /run, and podman wants to read it.
	if strings.HasPrefix(resolvConf, "/run/") {
		return errors.Join(os.MkdirAll(filepath.Dir(resolvConf), 0o755),
			os.WriteFile(resolvConf, []byte("nameserver 127.0.0.1\n"), 0o644))
	}
	return nil
}
