// Package scenario reads scenario files, and holds the built-in ones.
package scenario

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Scenario is a file that has been checked whole.
type Scenario struct {
	Name, Description string
	// Source is the file's path as it was given, or the name of a built-in one.
	Source string
	// Dir is where Exec runs: the file's directory, or empty for the current one.
	Dir   string
	Steps []Step
	// Move marks the rehearsal of clusterctl move. It has no Steps, since what it
	// does depends on where the cluster's node lands.
	Move bool
}

// MoveRehearsal returns the one built-in scenario that is no file, and needs two clusters.
func MoveRehearsal() Scenario {
	return Scenario{
		Name: "move", Source: "move", Move: true,
		Description: "clusterctl move takes a live cluster to the target and back, and harms nothing.",
	}
}

// Step is one item of a scenario.
type Step struct {
	Line int
	// Text is the step on one line, much as it was written: `wait: {host: host-0, held: true}`.
	Text string
	// Action is a value of one of the types below.
	Action any
}

// Provision creates a tiny machine, or changes one that an earlier step created.
type Provision struct {
	// Host is empty if the machine may take any.
	Machine, Host string
	// NoBootstrap withholds the bootstrap data, so the host is claimed but not booted.
	NoBootstrap                         bool
	MinCPUCores, MinMemoryGB, MinDiskGB int
}

// Release deletes a machine, and does not wait.
type Release struct {
	Machine string
	Force   bool
}

// Hold makes the image server stop a host's download at a percentage, from 0 to 100.
type Hold struct {
	Host    string
	Percent int
}

// Resume ends a Hold.
type Resume struct{ Host string }

// Fault breaks something. Host is empty for a fault of the whole lab, and With
// is the second host of a kind that takes one.
type Fault struct{ Kind, Host, With string }

// Heal ends those of the scenario's faults that fit. An empty field fits all.
type Heal struct{ Kind, Host string }

// Netboot restarts a host from the network, as a person at its BMC would.
type Netboot struct{ Host string }

// Checksum notes what a host's disk holds, for a later check of Disk.
type Checksum struct{ Host string }

// Manager restarts the manager with these settings. Zero means the lab's own.
type Manager struct{ InspectionTimeout, DeploymentTimeout, BMCPollInterval time.Duration }

// Apply creates objects, or merges them into those that exist.
type Apply struct{ Objects []*unstructured.Unstructured }

// Exec runs a program in the lab, which must exit with 0.
type Exec struct {
	Args   []string
	Within time.Duration
}

// Check is a wait or an expect step. It is about a host, a machine or, with
// neither, the lab.
type Check struct {
	// Within is zero for an expect.
	Within        time.Duration
	Host, Machine string
	// Wants must all hold at once. They are in the file's order.
	Wants []Want
}

// DefaultWithin limits a wait or an exec that sets no limit.
const DefaultWithin = 3 * time.Minute

// Want is a fact and its value, spelled as "true", "false", a decimal number or
// the text itself.
type Want struct{ Key, Value string }

// The facts about a host.
const (
	State = "state"
	Power = "power"
	Held  = "held"
	// Boots, Inspections and Downloads count from the start of the scenario.
	Boots       = "boots"
	Inspections = "inspections"
	Downloads   = "downloads"
	// Resumed and BootstrapServed say whether it has happened in the scenario.
	Resumed         = "resumed"
	BootstrapServed = "bootstrapServed"
	// Netbooted, Console and OS are about the host's present boot. Console is a
	// part of a line, and OS is the machine whose user-data the tiny OS has shown.
	Netbooted = "netbooted"
	Console   = "console"
	OS        = "os"
	// Disk is Unchanged or Changed since the last Checksum, or Bootable or Unbootable.
	Disk = "disk"
)

// The facts about a machine.
const (
	Phase = "phase"
	Gone  = "gone"
)

// The facts about both. Condition names the one that Status, Reason and Message
// are about. Without it, a host's Message is its status.errorMessage. Message is
// a part of the text.
const (
	Condition = "condition"
	Status    = "status"
	Reason    = "reason"
	Message   = "message"
)

// DecoyRequests is the one fact about the lab. It counts from the start of the scenario.
const DecoyRequests = "decoyRequests"

// The values of Disk.
const (
	Unchanged  = "unchanged"
	Changed    = "changed"
	Bootable   = "bootable"
	Unbootable = "unbootable"
)
