package state

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/beskar7-lab/beskar7/vms"
)

// Host is a server that a lab is to have. Its index in the list gives its name.
type Host struct {
	Cores, MemoryMiB int
	Firmware         Firmware
	Disks            []Disk
	NICs             []NIC
	Zone             string
	// VirtualMedia is its boot method, in place of PXE. SecureBoot needs UEFI.
	VirtualMedia, SecureBoot bool
	// Labels go on the PhysicalHost, beside the lab's own.
	Labels map[string]string
	// Recording is the absolute path of what its BMC replays, if anything.
	Recording string `json:",omitempty"`
}

// HostLabel holds a host's name on its PhysicalHost, so that a machine can select that host.
const HostLabel = "b7lab/host"

// Firmware is what starts a host.
type Firmware string

// The kinds of firmware.
const (
	BIOS Firmware = "bios"
	UEFI Firmware = "uefi"
)

// Disk is one of a host's disks.
type Disk struct {
	SizeGiB int
	Bus     vms.Bus
}

// NIC is one of a host's network cards.
type NIC struct {
	Model vms.Model
	// Data puts it on the data network, and not on the provisioning one.
	Data bool
}

const (
	// DefaultDiskGiB is the size of a default host's disk.
	DefaultDiskGiB = 8
	// DefaultMemoryMiB lets a default host be a kubeadm node.
	DefaultMemoryMiB = 2048
	// FullInspectorMemoryMiB is the least with which a host can run the full inspector.
	FullInspectorMemoryMiB = 1024
)

// HostName returns the name of a host. Hosts count from 0.
func HostName(index int) string { return fmt.Sprintf("host-%d", index) }

// SimName returns the name of a simulated host.
func SimName(index int) string { return fmt.Sprintf("sim-%d", index) }

// DefaultHost returns the host that a lab has at that index by default.
func DefaultHost(index int) Host {
	return Host{
		Cores: 2, MemoryMiB: DefaultMemoryMiB, Firmware: BIOS,
		Disks: []Disk{{DefaultDiskGiB, vms.BusVirtio}}, NICs: []NIC{{Model: vms.ModelVirtio}},
		Zone: fmt.Sprintf("rack-%d", index%2+1),
	}
}

// DefaultHosts returns the first count default hosts.
func DefaultHosts(count int) []Host {
	var hosts []Host
	for i := range count {
		hosts = append(hosts, DefaultHost(i))
	}
	return hosts
}

// NeedsFullInspector reports whether the host has more than BIOS and virtio,
// which is all that the slim inspector can handle.
func (h Host) NeedsFullInspector() bool {
	return h.Firmware == UEFI ||
		slices.ContainsFunc(h.Disks, func(d Disk) bool { return d.Bus != vms.BusVirtio }) ||
		slices.ContainsFunc(h.NICs, func(n NIC) bool { return n.Model == vms.ModelE1000 })
}

// HasDataNetwork reports whether one of the host's NICs is on that network.
func (h Host) HasDataNetwork() bool {
	return slices.ContainsFunc(h.NICs, func(n NIC) bool { return n.Data })
}

// Difference describes the first field in which a host differs from the wanted one,
// as "cores 2, not 4". It is empty if they are equal.
func (h Host) Difference(want Host) string {
	for _, field := range []struct {
		name       string
		have, want any
	}{
		{"cores", h.Cores, want.Cores},
		{"memoryMiB", h.MemoryMiB, want.MemoryMiB},
		{"firmware", h.Firmware, want.Firmware},
		{"secureBoot", h.SecureBoot, want.SecureBoot},
		{"bootMethod", h.bootMethod(), want.bootMethod()},
		{"disks", h.Disks, want.Disks},
		{"nics", h.NICs, want.NICs},
		{"zone", h.Zone, want.Zone},
		{"the recording", strconv.Quote(h.Recording), strconv.Quote(want.Recording)},
		{"labels", "{" + labels.Set(h.Labels).String() + "}", "{" + labels.Set(want.Labels).String() + "}"},
	} {
		if have, want := fmt.Sprint(field.have), fmt.Sprint(field.want); have != want {
			return fmt.Sprintf("%s %s, not %s", field.name, have, want)
		}
	}
	return ""
}

func (h Host) bootMethod() string {
	if h.VirtualMedia {
		return "VirtualMedia"
	}
	return "PXE"
}

func (d Disk) String() string {
	if d.Bus == vms.BusVirtio {
		return fmt.Sprintf("%d GiB", d.SizeGiB)
	}
	return fmt.Sprintf("%d GiB %s", d.SizeGiB, d.Bus)
}

func (n NIC) String() string {
	if n.Data {
		return string(n.Model) + "/data"
	}
	return string(n.Model)
}
