package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/vms"
)

// machine is what the checks read from the host, so that tests can replace it.
type machine struct {
	hostdeps.Host
	isRoot bool
	hasKVM bool
	// fileSystemOf describes the file system that holds a directory, or will hold it.
	fileSystemOf func(dir string) (fileSystem, error)
	// aptKnows reports whether this release of the distribution has a package.
	aptKnows func(name string) bool
}

type fileSystem struct {
	device uint64
	free   int64
}

func localMachine() machine {
	return machine{
		Host:         hostdeps.Local(),
		isRoot:       os.Geteuid() == 0,
		hasKVM:       vms.Accelerator() == vms.KVM,
		fileSystemOf: fileSystemOf,
		aptKnows:     aptKnows,
	}
}

func aptKnows(name string) bool {
	// A name that is only mentioned by other packages gives no record.
	record, err := exec.Command("apt-cache", "show", name).Output()
	return err == nil && bytes.Contains(record, []byte("Package: "))
}

func fileSystemOf(dir string) (fileSystem, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return fileSystem{}, err
	}
	var (
		file  unix.Stat_t
		usage unix.Statfs_t
	)
	// The nearest parent is used for a directory that does not exist yet, or that only
	// root can see.
	err = unix.Stat(dir, &file)
	for dir != "/" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		dir = filepath.Dir(dir)
		err = unix.Stat(dir, &file)
	}
	if err == nil && file.Mode&unix.S_IFMT != unix.S_IFDIR {
		err = unix.ENOTDIR
	}
	if err == nil {
		err = unix.Statfs(dir, &usage)
	}
	return fileSystem{device: file.Dev, free: int64(usage.Bavail) * usage.Frsize}, err
}

// number returns the number that follows label at the start of a line of one of
// the kernel's files.
func (m machine) number(file, label string) (int64, error) {
	content, err := m.ReadFile(file)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(content)) {
		rest, found := strings.CutPrefix(line, label)
		if fields := strings.Fields(rest); found && len(fields) > 0 {
			return strconv.ParseInt(fields[0], 10, 64)
		}
	}
	return 0, fmt.Errorf("%s does not have the expected number", file)
}

func checkTun(m machine, _ Needs) Result {
	if info, err := m.Stat("/dev/net/tun"); err != nil || info.Mode()&fs.ModeCharDevice == 0 {
		return fail("there is no /dev/net/tun, which connects the VMs to their network",
			"run `sudo modprobe tun`; in a container, pass the device in")
	}
	return ok("/dev/net/tun")
}

func checkCgroups(m machine, _ Needs) Result {
	version := "v1"
	has := func(controller string) bool {
		_, err := m.Stat("/sys/fs/cgroup/" + controller + "/cgroup.procs")
		return err == nil
	}
	if list, err := m.ReadFile("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		version = "v2"
		has = func(controller string) bool { return slices.Contains(strings.Fields(string(list)), controller) }
	}
	if missing := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, has); len(missing) > 0 {
		return fail("/sys/fs/cgroup lacks controllers that the kubelet needs: "+strings.Join(missing, ", "),
			"boot without cgroup_disable= on the kernel's command line; in a container, have them delegated to it")
	}
	return ok(version)
}

func checkKVM(m machine, _ Needs) Result {
	if !m.hasKVM {
		return warn("not usable, so QEMU emulates the VMs' processors, which is slower",
			"for speed, turn on VT-x or AMD-V in the firmware, or nested virtualization if this machine is a VM")
	}
	return ok("the VMs run on the real processor")
}
