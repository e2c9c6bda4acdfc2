package doctor

import (
	"fmt"
	"strings"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// What a lab needs, in bytes.
const (
	// BaseMemory is for the management cluster and the lab's own services.
	BaseMemory = 2 * gib
	// HostMemory is for each host: its VM and its BMC.
	HostMemory = 640 * mib
	// StateDisk is for the cluster's storage, the hosts' disks and the logs.
	StateDisk = 4 * gib
	// CacheDisk is for the images.
	CacheDisk = 2 * gib
)

func checkMemory(m machine, needs Needs) Result {
	kib, err := m.number("/proc/meminfo", "MemAvailable:")
	if err != nil {
		return warn("cannot tell how much is available: "+err.Error(), "mount /proc")
	}
	// In floating point, so that no number of hosts can overflow.
	available, needed := float64(kib)*1024, BaseMemory+HostMemory*float64(needs.Hosts)
	detail := fmt.Sprintf("%s available, %s needed", size(available), size(needed))
	if available >= needed {
		return ok(detail)
	}
	remedy := "free " + size(needed-available) + " of memory"
	if fit := int((available - BaseMemory) / HostMemory); fit > 0 {
		remedy += fmt.Sprintf(", or ask for fewer hosts with --hosts %d", fit)
	}
	return fail(detail, remedy)
}

func checkDisk(m machine, needs Needs) Result {
	state, err := m.fileSystemOf(needs.StateDir)
	if err != nil {
		return fail(fmt.Sprintf("cannot use %s: %v", needs.StateDir, err), "move away what is in that folder's place")
	}
	cache, err := m.fileSystemOf(needs.CacheDir)
	if err != nil {
		return fail(fmt.Sprintf("cannot use %s: %v", needs.CacheDir, err), "set B7LAB_CACHE to another folder")
	}
	type use struct {
		folders      string
		free, needed int64
	}
	uses := []use{{needs.StateDir, state.free, StateDisk}, {needs.CacheDir, cache.free, CacheDisk}}
	if state.device == cache.device {
		uses = []use{{needs.StateDir + " and " + needs.CacheDir, state.free, StateDisk + CacheDisk}}
	}

	var details, remedies []string
	for _, u := range uses {
		details = append(details, fmt.Sprintf("%s free, %s needed for %s", size(u.free), size(u.needed), u.folders))
		if u.free < u.needed {
			remedies = append(remedies, fmt.Sprintf("free %s on the file system of %s", size(u.needed-u.free), u.folders))
		}
	}
	if len(remedies) > 0 {
		return fail(strings.Join(details, "; "), strings.Join(remedies, "; "))
	}
	return ok(strings.Join(details, "; "))
}

func size[Bytes int64 | float64](bytes Bytes) string {
	if bytes < gib {
		return fmt.Sprintf("%d MiB", (int64(bytes)+mib-1)/mib)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/gib)
}
