package doctor

import (
	"errors"
	"fmt"
)

// Inotify names the check of the inotify limits. They are for each user, and every node
// counts against root's, as the machine's own services do.
const Inotify = "inotify"

const (
	// The limits that the management clusters need.
	inotifyInstances = 128
	inotifyWatches   = 8192

	// nodeInstances is for a node's systemd, kubelet and control plane, which take 30, and
	// for containerd, which under cgroup v2 takes one for each container.
	nodeInstances = 48
	// machineInstances is left to the machine's own services.
	machineInstances = 32
	// expectedNodes is how many simulated hosts are taken to run Kubernetes at once.
	expectedNodes = 8
)

func checkInotify(m machine, needs Needs) Result {
	instances, instancesErr := m.number("/proc/sys/fs/inotify/max_user_instances", "")
	watches, watchesErr := m.number("/proc/sys/fs/inotify/max_user_watches", "")
	remedy := fmt.Sprintf("run `sudo sysctl fs.inotify.max_user_instances=%d fs.inotify.max_user_watches=%d`, and put both into /etc/sysctl.d to keep them",
		max(instances, 1024), max(watches, 524288))
	if err := errors.Join(instancesErr, watchesErr); err != nil {
		return warn("cannot read the limits in /proc/sys/fs/inotify", `if pods fail with "too many open files", `+remedy)
	}
	detail := fmt.Sprintf("%d instances, %d watches", instances, watches)
	if instances < inotifyInstances || watches < inotifyWatches {
		return fail(fmt.Sprintf("%s, but a cluster needs %d and %d", detail, inotifyInstances, inotifyWatches), remedy)
	}
	room := (instances-machineInstances)/nodeInstances - 1 - needs.extraClusters()
	if room < int64(min(needs.Sim, expectedNodes)) {
		return warn(fmt.Sprintf(`%s, enough for %d of the simulated hosts to be Kubernetes nodes; more may fail with "too many open files"`, detail, room), remedy)
	}
	return ok(detail)
}
