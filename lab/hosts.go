package lab

import (
	"context"
	"io"
	"os"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// Host is one server: what the provider says of it, and what the lab sees.
type Host struct {
	Name string `json:"name"`
	// State and Consumer come from the PhysicalHost. State is "Unregistered" if
	// there is none, and "Unknown" if the cluster does not answer.
	State    string `json:"state"`
	Consumer string `json:"consumer"`
	// Waiting says what keeps the host from its next state, or why its machine has
	// failed. It is for people to read, and empty for a host that is idle or provisioned.
	Waiting string `json:"waiting"`
	// Cluster is the management cluster to which the lab's DHCP sends the host: the
	// last one in which its PhysicalHost arrived.
	Cluster string `json:"cluster"`
	// The lab observes the rest itself. Power is "On" or "Off", or "Unknown" if
	// libvirt has died.
	Power      string `json:"power"`
	BMCHealthy bool   `json:"bmcHealthy"`
	// Boots counts power-ons and reboots, other than those of FreeBoots.
	Boots int `json:"boots"`
	// FreeBoots counts those for an erase, or for the inspection of a free host. Erases and
	// FreeInspections count those of them in which the inspector came to say which it is.
	FreeBoots       int `json:"freeBoots"`
	Erases          int `json:"erases"`
	FreeInspections int `json:"freeInspections"`
	// Faults are those in force, and a hold, as in "hold-50%".
	Faults []string `json:"faults"`

	// Simulated marks a host that is no VM, and Quirks names those of its fake BMC.
	Simulated bool     `json:"simulated"`
	Quirks    []string `json:"quirks,omitempty"`

	// What the server is made of: its boot NIC's MAC, and the size of its first disk.
	MAC       string `json:"mac"`
	Cores     int    `json:"cores"`
	MemoryMiB int    `json:"memoryMiB"`
	DiskGiB   int    `json:"diskGiB"`
}

// UnplacedMachine is a Beskar7Machine that has no host.
type UnplacedMachine struct {
	Name string `json:"name"`
	// Waiting says why, for people to read.
	Waiting string `json:"waiting"`
}

// Status is the state of a running lab.
type Status struct {
	Name string `json:"name"`
	// Accelerator says how the VMs run: "KVM" or "TCG".
	Accelerator   string `json:"accelerator"`
	SupervisorPID int    `json:"supervisorPID"`
	Hosts         []Host `json:"hosts"`
	// Unplaced is empty while a cluster does not answer.
	Unplaced []UnplacedMachine `json:"unplaced"`
	// Clusters names the management clusters.
	Clusters []string `json:"clusters"`
	// Faults are those of the whole lab, and flags that a scenario has given the manager.
	Faults []string `json:"faults"`
	// Violations are as Lab.Violations returns them.
	Violations []string `json:"violations"`
}

// Status looks at every host.
func (l *Lab) Status(ctx context.Context) (Status, error) {
	description, err := l.describe(ctx)
	if err != nil {
		return Status{}, err
	}
	processes, err := l.paths.LoadProcesses()
	if err != nil {
		return Status{}, err
	}
	status := Status{Name: l.Name(), Accelerator: description.Accelerator, Clusters: description.Clusters, SupervisorPID: processes.Supervisor.PID}
	status.Faults = append([]string{}, description.Faults...)
	if status.Violations, err = l.readViolations(); err != nil {
		return Status{}, err
	}
	err = l.ask(ctx, control.Request{Op: control.Status}, &status)
	return status, err
}

// Type sends keys to a host's serial console, until they or ctx end. Console has what
// the host answers. Keys for a host that is off are lost, and a host takes keys from
// one caller at a time. A read of keys may still be under way when it returns.
func (l *Lab) Type(ctx context.Context, host string, keys io.Reader) error {
	// The lab gets a pipe, so that it never holds the user's terminal.
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	defer ours.Close()
	go func() {
		_, _ = io.Copy(ours, keys)
		_ = ours.Close()
	}()
	return l.call(ctx, control.Call{Request: control.Request{Op: control.Type, Host: host}, Files: []*os.File{theirs}}, nil)
}
