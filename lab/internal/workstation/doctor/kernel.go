package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// The inotify limits that a kind node and its pods need.
const (
	inotifyInstances = 128
	inotifyWatches   = 8192
)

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

func checkInotify(m machine, _ Needs) Result {
	const remedy = "run `sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288`"
	instances, instancesErr := m.number("/proc/sys/fs/inotify/max_user_instances", "")
	watches, watchesErr := m.number("/proc/sys/fs/inotify/max_user_watches", "")
	if err := errors.Join(instancesErr, watchesErr); err != nil {
		return warn("cannot read the limits in /proc/sys/fs/inotify", `if pods fail with "too many open files", `+remedy)
	}
	detail := fmt.Sprintf("%d instances, %d watches", instances, watches)
	if instances < inotifyInstances || watches < inotifyWatches {
		return fail(fmt.Sprintf("%s, but a cluster needs %d and %d", detail, inotifyInstances, inotifyWatches), remedy)
	}
	return ok(detail)
}

func checkKVM(m machine, _ Needs) Result {
	if !m.hasKVM {
		return warn("not usable, so QEMU emulates the VMs' processors, which is slower",
			"for speed, turn on VT-x or AMD-V in the firmware, or nested virtualization if this machine is a VM")
	}
	return ok("the VMs run on the real processor")
}
