// Package journal is the record of what happens in a lab, as the lab itself
// observes it.
package journal

import (
	"slices"
	"sync"
	"time"
)

// kept is how many events a Journal holds at least. A provisioning run has about 100.
const kept = 50_000

// Journal holds the latest events. Its zero value is empty, and its methods may
// be called from any goroutine.
type Journal struct {
	mu     sync.Mutex
	events []Event
	last   int64
}

// Add numbers an event, and dates it unless it has a time.
func (j *Journal) Add(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if event.Time.IsZero() {
		event.Time = time.Now()
	}
	j.last++
	event.Seq = j.last
	if len(j.events) == 2*kept {
		j.events = slices.Delete(j.events, 0, kept)
	}
	j.events = append(j.events, event)
}

// After returns a copy of the first events, at most limit, that follow the one numbered seq.
func (j *Journal) After(seq int64, limit int) []Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	newer := int(min(max(j.last-seq, 0), int64(len(j.events))))
	return slices.Clone(j.events[len(j.events)-newer:][:min(newer, limit)])
}

// TimeLayout is how the lab's logs write a time.
const TimeLayout = "2006-01-02T15:04:05.000Z07:00"

// Kind says what an event is about.
type Kind string

// The kinds. Each comment says what Event.Value holds.
const (
	// State: the host's new status.state. Machine is its consumer, if it has one.
	// A change of consumer alone repeats the state.
	State Kind = "state"
	// Connection: the new reason of the host's RedfishConnectionReady condition.
	Connection Kind = "connection"
	// Machine: the new reason of a machine's InfrastructureReady condition, or
	// Deleting or Deleted. Host is empty until the machine has claimed one.
	Machine Kind = "machine"
	// Power: On, Off or Reboot.
	Power Kind = "power"
	// BMC: the method of a request. Text is the request and its status.
	BMC Kind = "bmc"
	// Netboot: nothing. The host has fetched its first script over TFTP.
	Netboot Kind = "netboot"
	// MediaBoot: nothing. The inspector has said that it was booted from virtual media.
	MediaBoot Kind = "media-boot"
	// Download: Started, Resumed, Held, Continued, Cut, Finished or Abandoned, of
	// a request for an OS image.
	Download Kind = "download"
	// Run: Provisioning, Erasing or Inspecting. The inspector has said what this boot is for.
	Run Kind = "run"
	// Erase: Started or Finished, of one disk. One that fails or loses power has no Finished.
	Erase Kind = "erase"
	// Console: nothing. Text is one line of the serial console.
	Console Kind = "console"
	// Fault and Heal: the kind of fault. Host is empty for one of the whole lab. A
	// fault that happens once has no Heal.
	Fault Kind = "fault"
	Heal  Kind = "heal"
	// Action: nothing. Text is something else that the lab did on request.
	Action Kind = "action"
	// Decoy: the method of a request that the decoy got.
	Decoy Kind = "decoy"
	// Violation: the name of the invariant that was broken.
	Violation Kind = "violation"
)

// The values of Machine, Power, Run, Download and Erase events.
const (
	Deleting = "Deleting"
	Deleted  = "Deleted"

	On     = "On"
	Off    = "Off"
	Reboot = "Reboot"

	// Provisioning is a machine's run. The other two are those of a free host.
	Provisioning = "Provisioning"
	Erasing      = "Erasing"
	Inspecting   = "Inspecting"

	// A request is Started if it asks for the image from its first byte, and else Resumed.
	Started   = "Started"
	Resumed   = "Resumed"
	Held      = "Held"
	Continued = "Continued"
	Cut       = "Cut"
	Finished  = "Finished"
	Abandoned = "Abandoned"
)

// Event is one thing that happened.
type Event struct {
	// Seq counts a lab's events from 1.
	Seq  int64
	Time time.Time
	Kind Kind
	// Host is empty for an event of the whole lab.
	Host    string `json:",omitempty"`
	Machine string `json:",omitempty"`
	Value   string `json:",omitempty"`
	// Status is the HTTP status of a BMC's answer.
	Status int `json:",omitempty"`
	// Job marks a power-on or reboot of a free host that was due to be erased or inspected.
	Job bool `json:",omitempty"`
	// Text describes the event, without its host. It may come from a guest.
	Text string
}
