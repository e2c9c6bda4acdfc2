// Package ramdisk is what a Go program needs to be the /init of a ramdisk: the
// kernel's file systems, consoles, drivers and the power button. Package
// initramfs builds such a ramdisk.
//
// It does not use apimachinery's wait, which grows the stripped tiny-init from
// 1.9 MB to 4.2 MB.
package ramdisk

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrNotInit is returned by Start to a process that does not own the machine.
var ErrNotInit = errors.New("this program runs only as process 1 of its own ramdisk; boot a server with it")

// System is the machine that this process is the init of. Only Start makes one,
// so no other process can reboot a machine or power it off through it.
type System struct {
	*Console
	// Logf logs drivers that are slow to load.
	Logf    func(format string, args ...any)
	drivers *drivers
}

// Start mounts the kernel's file systems and opens the consoles. It returns
// ErrNotInit, having changed nothing, unless the kernel started this process
// from a ramdisk. In a process that the kernel started to load a module, it
// loads the module and exits.
func Start() (*System, error) {
	if os.Args[0] == modprobePath && inRamdisk() {
		os.Exit(modprobe("/", insertModule, os.Args[len(os.Args)-1]))
	}
	if !isInit() {
		return nil, ErrNotInit
	}
	for _, m := range []struct{ kind, dir string }{{"devtmpfs", "/dev"}, {"proc", "/proc"}, {"sysfs", "/sys"}} {
		if err := Mount(m.kind, m.dir, m.kind, 0); err != nil {
			return nil, err
		}
	}
	s := &System{Console: openConsoles(), Logf: func(string, ...any) {}}
	loader := &timeoutLoader{insert: insertModule, onWait: func(name string) { s.Logf("waiting for driver %s", name) }}
	var err error
	if s.drivers, err = readDrivers("/", loader.load); err != nil {
		return nil, err
	}
	return s, nil
}

// isInit also checks the root file system, because a container has a process 1 too.
func isInit() bool {
	return os.Getpid() == 1 && inRamdisk()
}

func inRamdisk() bool {
	var root unix.Statfs_t
	return unix.Statfs("/", &root) == nil &&
		(root.Type == unix.TMPFS_MAGIC || root.Type == unix.RAMFS_MAGIC)
}

// Mount mounts a file system, from which nothing can be run, on a new directory.
func Mount(source, dir, kind string, flags uintptr) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, dir, kind, flags|unix.MS_NOSUID|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, dir, err)
	}
	return nil
}

// LoadDrivers loads the named modules, and each of the ramdisk's that drives a
// device of this machine. One that fails does not keep the others from loading.
// Call it again for the devices that have appeared since.
func (s *System) LoadDrivers(names ...string) error {
	return errors.Join(s.drivers.load(names...), s.drivers.loadForDevices())
}

// Reboot restarts the machine. It returns only if that fails.
func (s *System) Reboot() error {
	return s.stop(unix.LINUX_REBOOT_CMD_RESTART)
}

// PowerOff switches the machine off. It returns only if that fails.
func (s *System) PowerOff() error {
	return s.stop(unix.LINUX_REBOOT_CMD_POWER_OFF)
}

func (s *System) stop(command int) error {
	unix.Sync()
	s.drain()
	return os.NewSyscallError("reboot", unix.Reboot(command))
}

// Idle never returns: the kernel panics when its init exits.
func (*System) Idle() {
	for {
		time.Sleep(time.Hour)
	}
}
