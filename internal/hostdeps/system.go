package hostdeps

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Unfit is why no installation would let a machine run a lab.
type Unfit struct{ Cause, Remedy string }

// oldReleases have a podman before 4.0, which has no netavark, a Python before 3.11, or no key
// for the Debian of the images. They go by code name, which derived distributions keep.
var oldReleases = []string{"stretch", "buster", "bullseye", "xenial", "bionic", "focal", "jammy", "kinetic"}

// oldestKernel is what kube-proxy's nftables mode needs.
var oldestKernel = []int{5, 13}

// UnfitToBuild says why the machine cannot make a lab's files, or returns nil.
func (h Host) UnfitToBuild() *Unfit {
	if h.Platform != "linux/amd64" {
		return &Unfit{"this is " + h.Platform + ", but a lab runs on linux/amd64 only", "use an x86-64 Linux machine or VM"}
	}
	release := h.osRelease()
	base := cmp.Or(release["UBUNTU_CODENAME"], release["DEBIAN_CODENAME"], release["VERSION_CODENAME"])
	if h.IsDebianLike() && slices.Contains(oldReleases, base) {
		return &Unfit{
			cmp.Or(release["PRETTY_NAME"], base) + " is too old for a lab, which needs podman 4, Python 3.11 and Debian 12's archive keys",
			"use Debian 12 or later, or Ubuntu 24.04 or later; a VM will do",
		}
	}
	return nil
}

// UnfitToRun says why the machine cannot run a lab, or returns nil.
func (h Host) UnfitToRun() *Unfit {
	if unfit := h.UnfitToBuild(); unfit != nil {
		return unfit
	}
	kernel, _ := h.ReadFile("/proc/sys/kernel/osrelease") // A kernel that gives no version gets its chance.
	version := make([]int, 2)
	if _, err := fmt.Sscanf(string(kernel), "%d.%d", &version[0], &version[1]); err == nil && slices.Compare(version, oldestKernel) < 0 {
		return &Unfit{
			fmt.Sprintf("the kernel is %s, but a lab needs %d.%d or later", strings.TrimSpace(string(kernel)), oldestKernel[0], oldestKernel[1]),
			"boot a newer kernel, or use a VM",
		}
	}
	return nil
}

// IsDebianLike reports whether the machine runs Debian, Ubuntu or a
// distribution derived from them.
func (h Host) IsDebianLike() bool {
	release := h.osRelease()
	ids := strings.Fields(release["ID"] + " " + release["ID_LIKE"])
	return slices.Contains(ids, "debian") || slices.Contains(ids, "ubuntu")
}

func (h Host) osRelease() map[string]string {
	text, _ := h.ReadFile("/etc/os-release") // An unreadable file names no distribution.
	release := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		release[key] = strings.Trim(value, `"'`)
	}
	return release
}
