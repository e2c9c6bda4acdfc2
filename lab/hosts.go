package lab

import (
	"context"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// Host is one server: what the provider says of it, and what the lab sees.
type Host struct {
	Name string `json:"name"`
	// State and Consumer come from the PhysicalHost. State is "Unregistered" if
	// there is none, and "Unknown" if the cluster does not answer.
	State    string `json:"state"`
	Consumer string `json:"consumer"`
	// The rest is the lab's own evidence. Power is "On" or "Off", or "Unknown" if
	// libvirt has died.
	Power      string `json:"power"`
	BMCHealthy bool   `json:"bmcHealthy"`
	// Boots counts power-ons and reboots.
	Boots  int      `json:"boots"`
	Faults []string `json:"faults"`

	// What the VM is made of: its boot NIC's MAC, and the size of its first disk.
	MAC       string `json:"mac"`
	Cores     int    `json:"cores"`
	MemoryMiB int    `json:"memoryMiB"`
	DiskGiB   int    `json:"diskGiB"`
}

// Status is the state of a running lab.
type Status struct {
	Name string `json:"name"`
	// Accelerator says how the VMs run: "KVM" or "TCG".
	Accelerator   string `json:"accelerator"`
	SupervisorPID int    `json:"supervisorPID"`
	Hosts         []Host `json:"hosts"`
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
	status := Status{Name: l.Name(), Accelerator: description.Accelerator, SupervisorPID: processes.Supervisor.PID}
	err = l.ask(ctx, control.Request{Op: control.Status}, &status.Hosts)
	return status, err
}

// Fault is a way to break a host, from outside the provider.
type Fault string

// LinkDown pulls a host's network cable. Its BMC stays reachable.
const LinkDown Fault = control.LinkDown

// Fault breaks a host until it is healed.
func (l *Lab) Fault(ctx context.Context, fault Fault, host string) error {
	return l.ask(ctx, control.Request{Op: control.Fault, Fault: string(fault), Host: host}, nil)
}

// Heal ends a host's faults.
func (l *Lab) Heal(ctx context.Context, host string) error {
	return l.ask(ctx, control.Request{Op: control.Heal, Host: host}, nil)
}
