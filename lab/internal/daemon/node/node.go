// Package node runs the kubeadm OS of a simulated host, as a podman container on the
// provisioning network.
package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/vms/kubeadm"
)

// Node is the part of a simulated host that runs an OS. Its methods may be called from any goroutine.
type Node struct {
	Name, UUID string
	// Dir is for its disk. It must not exist.
	Dir     string
	Address netip.Addr
	MAC     net.HardwareAddr
	// Screen gets what the system prints as it comes, and Console each whole line of that.
	Screen  io.Writer
	Console func(line string)

	// disk is held by a boot, and by whatever changes the disk.
	disk sync.Mutex
	// system is the directory below its own changes, or empty if it has no OS.
	system string

	mu sync.Mutex
	// running is nil unless the system runs.
	running *boot
	// unplugged keeps its link off the bridge, and hasAddress says that the lab has given that up.
	unplugged, hasAddress bool
}

type boot struct {
	init     *os.Process
	keyboard io.Writer
}

// End says how a boot has ended.
type End int

// The ends.
const (
	// Stopped is from outside.
	Stopped End = iota
	// Rebooted and PoweredOff are by the OS.
	Rebooted
	PoweredOff
)

const (
	startTimeout = 2 * time.Minute
	// stopTimeout is how long podman has to clean up after a container.
	stopTimeout = time.Minute
)

// Run boots the system, and returns when that has ended or ctx has.
func (n *Node) Run(ctx context.Context) (End, error) {
	n.disk.Lock()
	defer n.disk.Unlock()
	if n.system == "" || ctx.Err() != nil {
		return Stopped, nil
	}
	cmd, err := n.command()
	if err != nil {
		return Stopped, err
	}
	keyboard, err := cmd.StdinPipe()
	if err != nil {
		return Stopped, err
	}
	screen, err := cmd.StdoutPipe()
	if err != nil {
		return Stopped, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return Stopped, err
	}
	podman, ended := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer ended()
		n.show(ctx, screen)
		_ = cmd.Wait() // Its status is read below.
	}()

	init, err := n.awaitInit(podman)
	if err == nil {
		if err = n.connect(ctx, &boot{init, keyboard}); err == nil {
			select {
			case <-ctx.Done():
			case <-podman.Done():
			}
		}
		// The link goes first: a server that loses its power says no goodbye.
		n.disconnect()
		_ = init.Kill() // It may have ended.
	}
	defer time.AfterFunc(stopTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	<-podman.Done()
	if ctx.Err() != nil {
		return Stopped, nil
	}
	// The kernel reports a reboot or a power-off in a PID namespace as one of these signals.
	switch status := cmd.ProcessState.ExitCode(); status {
	case 128 + int(syscall.SIGHUP):
		return Rebooted, err
	case 128 + int(syscall.SIGINT):
		return PoweredOff, err
	default:
		return Stopped, errors.Join(err, fmt.Errorf("its container has ended with the status %d", status))
	}
}

func (n *Node) pidFile() string { return filepath.Join(n.Dir, "pid") }

func (n *Node) command() (*exec.Cmd, error) {
	volumes, err := n.volumes()
	profile := filepath.Join(n.Dir, "seccomp.json")
	err = errors.Join(err, os.RemoveAll(n.pidFile()), os.WriteFile(profile, seccompProfile, 0o600))
	args := []string{
		"run", "--rm", "--replace", "--name=" + n.Name, "--pidfile=" + n.pidFile(), "--interactive", "--tty", "--detach-keys=",
		"--log-driver=none", "--log-level=error", "--network=none", "--no-hosts", "--cgroupns=private", "--systemd=false",
		"--tmpfs=/run:exec", "--tmpfs=/tmp:exec", "--env=SYSTEM_UUID=" + n.UUID, "--env=SYSTEMD_COLORS=0", "--security-opt=seccomp=" + profile,
	}
	args = append(append(args, confinement...), volumes...)
	return exec.Command("podman", append(args, "--rootfs", n.root(), "/bin/sh", kubeadm.ContainerBoot)...), err
}

// show cuts a line that is too long into several.
func (n *Node) show(ctx context.Context, screen io.Reader) {
	for reader := bufio.NewReader(io.TeeReader(screen, n.Screen)); ; {
		line, _, err := reader.ReadLine()
		if err != nil {
			return
		}
		if ctx.Err() == nil {
			n.Console(strings.TrimRight(string(line), "\r"))
		}
	}
}

func (n *Node) awaitInit(podman context.Context) (*os.Process, error) {
	var pid int
	err := wait.PollUntilContextTimeout(podman, 20*time.Millisecond, startTimeout, true, func(context.Context) (bool, error) {
		text, _ := os.ReadFile(n.pidFile()) // Podman writes it when the container is there.
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0, nil
	})
	if err != nil {
		return nil, errors.New("podman has not started its container")
	}
	return os.FindProcess(pid)
}

func (n *Node) current() *boot {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.running
}

// Runs reports whether the system does.
func (n *Node) Runs() bool { return n.current() != nil }

// Shutdown asks systemd to power off or to reboot. It reports whether there is a system to ask.
func (n *Node) Shutdown(reboot bool) bool {
	// These are SIGRTMIN+4 and SIGRTMIN+5.
	signal := map[bool]syscall.Signal{false: 38, true: 39}[reboot]
	b := n.current()
	return b != nil && b.init.Signal(signal) == nil
}

// Write types on the console. Keys are lost while no system runs.
func (n *Node) Write(keys []byte) (int, error) {
	if b := n.current(); b != nil {
		_, _ = b.keyboard.Write(keys)
	}
	return len(keys), nil
}
