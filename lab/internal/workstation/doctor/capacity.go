package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// What a lab needs, in bytes.
const (
	// BaseMemory is for the management cluster and the lab's own services.
	BaseMemory = 2 * gib
	// ClusterMemory and ClusterDisk are for each further management cluster.
	ClusterMemory = gib + 256*mib
	ClusterDisk   = gib + 512*mib
	// HostOverhead is for each host's QEMU and BMC, beside the host's own memory.
	HostOverhead = 128 * mib
	// TinyMemory is what a default host takes to inspect and to run the tiny OS. A VM
	// takes memory only as its guest touches it.
	TinyMemory = 512 * mib
	// SimMemory is for a simulated host and its machine, most of it in the API server.
	SimMemory = 2 * mib
	// BaseDisk is for the cluster's storage and the logs.
	BaseDisk = 3*gib + 256*mib
	// HostDisk is for what is written to each of the hosts' disks, which are sparse.
	HostDisk = 256 * mib
	// NodeDisk is what a host writes as a kubeadm node.
	NodeDisk = gib + 512*mib
	// CacheDisk is for the images.
	CacheDisk = 3*gib + 512*mib
)

func checkMemory(m machine, needs Needs) Result {
	kib, err := m.number("/proc/meminfo", "MemAvailable:")
	if err != nil {
		return warn("cannot tell how much is available: "+err.Error(), "mount /proc")
	}
	available, needed, fit := kib*1024, BaseMemory+needs.extraClusters()*ClusterMemory+int64(needs.Sim)*SimMemory, 0
	for _, host := range needs.Hosts {
		if needed += needs.expectedMemory(host) + HostOverhead; needed <= available {
			fit++
		}
	}
	detail := fmt.Sprintf("%s available, %s needed", Size(available), Size(needed))
	if available >= needed {
		growth := state.DefaultMemoryMiB*mib - needs.expectedMemory(state.DefaultHost(0))
		if shortage := needed + growth - available; shortage > 0 && slices.ContainsFunc(needs.Hosts, hasDefaultMemory) {
			return warn(detail+fmt.Sprintf("; a host takes up to %s more as a Kubernetes node", Size(growth)),
				fmt.Sprintf("run only tiny machines, or free %s of memory", Size(shortage)))
		}
		return ok(detail)
	}
	remedy := "free " + Size(needed-available) + " of memory"
	if needs.HostsFile != "" && available > BaseMemory {
		remedy += ", or ask for fewer hosts or less memoryMiB in " + needs.HostsFile
	} else if fit > 0 {
		remedy += fmt.Sprintf(", or ask for fewer hosts with --hosts %d", fit)
	}
	if needs.Sim > 0 {
		remedy += ", or lower --sim"
	}
	return fail(detail, remedy)
}

func (n Needs) extraClusters() int64 { return int64(max(0, n.Clusters-1)) }

func hasDefaultMemory(host state.Host) bool { return host.MemoryMiB == state.DefaultMemoryMiB }

// expectedMemory returns how much of its memory a host is expected to use.
func (n Needs) expectedMemory(host state.Host) int64 {
	switch {
	case !hasDefaultMemory(host):
		return int64(host.MemoryMiB) * mib
	case n.FullInspector || slices.ContainsFunc(n.Hosts, state.Host.NeedsFullInspector):
		return state.FullInspectorMemoryMiB * mib
	}
	return TinyMemory
}

func checkDisk(m machine, needs Needs) Result {
	labs, err := m.fileSystemOf(state.Root)
	if err != nil {
		return fail(fmt.Sprintf("cannot use %s: %v", state.Root, err), "move away what is in that directory's place")
	}
	cache, err := m.fileSystemOf(needs.Cache)
	if err != nil {
		return fail(fmt.Sprintf("cannot use %s: %v", needs.Cache, err), "set B7LAB_CACHE to another directory")
	}
	type usage struct {
		directories  string
		free, needed int64
	}
	stateDisk, growth := diskNeeds(needs.Hosts)
	stateDisk += needs.extraClusters() * ClusterDisk
	usages := []usage{{state.Root, labs.free, stateDisk}, {needs.Cache, cache.free, CacheDisk}}
	if labs.device == cache.device {
		usages = []usage{{state.Root + " and " + needs.Cache, labs.free, stateDisk + CacheDisk}}
	}

	var details, remedies []string
	for _, u := range usages {
		details = append(details, fmt.Sprintf("%s free, %s needed for %s", Size(u.free), Size(u.needed), u.directories))
		if u.free < u.needed {
			remedies = append(remedies, fmt.Sprintf("free %s on the file system of %s", Size(u.needed-u.free), u.directories))
		}
	}
	if len(remedies) > 0 {
		return fail(strings.Join(details, "; "), strings.Join(remedies, "; "))
	}
	spare := usages[0].free - usages[0].needed
	if spare < growth {
		return warn(strings.Join(details, "; ")+fmt.Sprintf("; the hosts' large disks take %s more if they are filled", Size(growth)),
			fmt.Sprintf("write little to them, free %s, or lower sizeGiB in %s", Size(growth-spare), needs.HostsFile))
	}
	if growth := int64(NodeDisk - HostDisk); spare < growth {
		return warn(strings.Join(details, "; ")+fmt.Sprintf("; a host writes %s more as a Kubernetes node", Size(growth)),
			fmt.Sprintf("run only tiny machines, or free %s", Size(growth-spare)))
	}
	return ok(strings.Join(details, "; "))
}

// diskNeeds returns what a lab's directory needs, and how much more its hosts can write
// because their disks are larger than the default.
func diskNeeds(hosts []state.Host) (needed, growth int64) {
	needed = BaseDisk
	for _, host := range hosts {
		for _, disk := range host.Disks {
			needed += HostDisk
			growth += int64(max(0, disk.SizeGiB-state.DefaultDiskGiB)) * gib
		}
	}
	return needed, growth
}

// Size formats an amount of memory or disk as "512 MiB" or "1.5 GiB".
func Size(bytes int64) string {
	if bytes < gib {
		return fmt.Sprintf("%d MiB", (bytes+mib-1)/mib)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/gib)
}
