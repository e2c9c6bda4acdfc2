package hostdeps

import (
	"cmp"
	"slices"
	"strings"
)

// Need is a command or file that a package provides. It is met by whatever
// provides it, so set-up never replaces a user's own installation.
type Need struct {
	// Name says what is needed, in words that hold on any distribution.
	Name string
	// Packages are the names under which Debian and Ubuntu ship it. The first
	// that a release knows is the right one for that release.
	Packages []string

	met func(Host) bool
}

// Package returns the first of the need's packages that knows accepts, or else the last.
func (n Need) Package(knows func(name string) bool) string {
	last := len(n.Packages) - 1
	if i := slices.IndexFunc(n.Packages[:last], knows); i >= 0 {
		return n.Packages[i]
	}
	return n.Packages[last]
}

// Lab returns what it takes to make a lab's files and to run it.
func Lab() []Need { return append(RunningLab(), venv()) }

// Release returns what it takes to make a release, with a lab's files.
func Release() []Need { return append(Debian(), venv()) }

// RunningLab returns what a lab needs once its files are made.
//
// libvirt-daemon-system is left out on purpose: it starts a system libvirtd
// with a bridge and firewall rules, and each lab runs its own.
func RunningLab() []Need {
	return slices.Concat([]Need{
		command("podman", "podman"),
		{"conmon", []string{"conmon"}, func(h Host) bool {
			return h.systemCommand("conmon") != "" || h.hasAny("/usr/lib*/podman/conmon", "/usr/local/lib*/podman/conmon")
		}},
		command("runc", "runc"), // Docker's serves too, and its package conflicts with this one.
		file("netavark", "netavark", "/usr/lib*/podman/netavark", "/usr/local/lib*/podman/netavark"),
		command("iptables", "iptables"),
		command("nft", "nftables"),
		command("ip", "iproute2"),
		command("dnsmasq", "dnsmasq-base"),

		command("libvirtd", "libvirt-daemon"),
		command("virtlogd", "libvirt-daemon-log", "libvirt-daemon"),
		file("libvirt's QEMU driver", "libvirt-daemon-driver-qemu", libvirtDriver("qemu")...),
		{"libvirt's storage driver", []string{"libvirt-daemon-driver-storage", "libvirt-daemon"}, func(h Host) bool {
			return h.hasAny(libvirtDriver("storage")...)
		}},
		command("qemu-system-x86_64", "qemu-system-x86"),
	}, Debian(), PythonLibvirt())
}

// PythonLibvirt returns the one part of the BMC emulator that is the distribution's.
func PythonLibvirt() []Need {
	return []Need{file("Python's libvirt module", "python3-libvirt",
		"/usr/lib/python3/dist-packages/libvirt.py", "/usr/lib*/python3*/site-packages/libvirt.py")}
}

func venv() Need {
	return Need{"Python's venv and ensurepip modules", []string{"python3-venv"}, func(h Host) bool {
		return h.hasAny("/usr/lib*/" + cmp.Or(h.PythonName(), "python3*") + "/ensurepip/__init__.py")
	}}
}

// Debian returns what it takes to download, verify and unpack Debian's packages.
func Debian() []Need {
	return []Need{
		command("mmdebstrap", "mmdebstrap"),
		command("apt-get", "apt"),
		command("dpkg-deb", "dpkg"),
		file("Debian's archive keyring", "debian-archive-keyring", "/usr/share/keyrings/debian-archive-keyring.*"),
	}
}

// Test returns what the tests need. The race detector is built with cgo.
func Test() []Need {
	return append(diskTools(), userCommand("gcc"), file("the C library's headers", "libc6-dev", "/usr/include/stdlib.h"))
}

// diskTools make the image writer's input and check its output.
func diskTools() []Need {
	return []Need{
		command("gzip", "gzip"),
		command("zstd", "zstd"),
		command("pzstd", "zstd"),
		command("xz", "xz-utils"),
		command("bzip2", "bzip2"),
		command("qemu-img", "qemu-utils"),
		command("sfdisk", "fdisk"),
		command("sgdisk", "gdisk"),
		command("blkid", "util-linux"),
		command("fsck.vfat", "dosfstools"),
		command("e2fsck", "e2fsprogs"),
	}
}

// E2E returns what the end-to-end suites need, beyond a lab, to watch the machine
// and to try the image writer on loop devices.
func E2E() []Need {
	return append(diskTools(), command("ps", "procps"), command("unshare", "util-linux"), command("setpriv", "util-linux"))
}

// Bench returns what the benchmarks need beyond that: the pipeline that the image writer is compared with.
func Bench() []Need { return []Need{userCommand("curl")} }

// Lint returns what the linters need.
func Lint() []Need {
	return []Need{userCommand("shellcheck")}
}

// Missing returns the needs that the machine does not meet, each once.
func (h Host) Missing(needs []Need) []Need {
	var missing []Need
	for _, need := range needs {
		if !need.met(h) && !slices.ContainsFunc(missing, func(listed Need) bool { return listed.Name == need.Name }) {
			missing = append(missing, need)
		}
	}
	return missing
}

// Describe lists needs for a person who will install them by hand.
func Describe(needs []Need) string {
	items := make([]string, len(needs))
	for i, need := range needs {
		items[i] = need.Name
		if packages := strings.Join(need.Packages, " or "); packages != need.Name {
			items[i] += " (Debian: " + packages + ")"
		}
	}
	return strings.Join(items, ", ")
}

func command(name string, packages ...string) Need {
	return Need{name, packages, func(h Host) bool { return h.systemCommand(name) != "" }}
}

func libvirtDriver(name string) []string {
	file := "/libvirt/connection-driver/libvirt_driver_" + name + ".so"
	return []string{"/usr/lib/*-linux-gnu" + file, "/usr/lib*" + file}
}

func userCommand(name string) Need {
	return Need{name, []string{name}, func(h Host) bool { return h.Command(name) != "" }}
}

func file(name, pkg string, patterns ...string) Need {
	return Need{name, []string{pkg}, func(h Host) bool { return h.hasAny(patterns...) }}
}
