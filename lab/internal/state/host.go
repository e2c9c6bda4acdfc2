package state

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
)

// Host is a server that a lab is to have. Its place in the list gives its name.
type Host struct {
	Cores, MemoryMiB int
	Disks            []Disk
	Zone             string
	// Labels go on the PhysicalHost, beside the lab's own.
	Labels map[string]string
}

// Disk is one of a host's disks.
type Disk struct{ SizeGiB int }

// DefaultDiskGiB is the size of a default host's disk.
const DefaultDiskGiB = 8

// HostName returns the name of a host. Hosts count from 0.
func HostName(index int) string { return fmt.Sprintf("host-%d", index) }

// DefaultHost returns the host that a lab has in that place unless told otherwise.
func DefaultHost(index int) Host {
	return Host{Cores: 2, MemoryMiB: 512, Disks: []Disk{{DefaultDiskGiB}}, Zone: fmt.Sprintf("rack-%d", index%2+1)}
}

// DefaultHosts returns the first count default hosts.
func DefaultHosts(count int) []Host {
	var hosts []Host
	for i := range count {
		hosts = append(hosts, DefaultHost(i))
	}
	return hosts
}

// Difference says how a host is not the wanted one, as "cores 2, not 4". It is
// empty if they are alike.
func (h Host) Difference(want Host) string {
	for _, field := range []struct {
		name       string
		have, want any
	}{
		{"cores", h.Cores, want.Cores},
		{"memoryMiB", h.MemoryMiB, want.MemoryMiB},
		{"disks", h.Disks, want.Disks},
		{"zone", h.Zone, want.Zone},
		{"labels", "{" + labels.Set(h.Labels).String() + "}", "{" + labels.Set(want.Labels).String() + "}"},
	} {
		if have, want := fmt.Sprint(field.have), fmt.Sprint(field.want); have != want {
			return fmt.Sprintf("%s %s, not %s", field.name, have, want)
		}
	}
	return ""
}

func (d Disk) String() string { return fmt.Sprintf("%d GiB", d.SizeGiB) }
