package runs

import (
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
)

// Counts are those of one host.
type Counts struct {
	// Boots counts power-ons and reboots, and Inspections starts of the inspector.
	// Neither counts those of FreeBoots.
	Boots, Inspections int
	// FreeBoots counts the boots for an erase or for a free host's inspection. Erases and
	// FreeInspections count those in which the inspector came to say which it is.
	FreeBoots, Erases, FreeInspections int
}

// Counter counts the events of one host. The console says what a boot is for only some
// seconds after the power-on. Until then, the counter goes by the Power event's Job.
type Counter struct {
	// ended has the boots before the present one.
	ended Counts
	// boots and starts are those of the present one, which free says where to count.
	boots, starts int
	free          bool
}

// Add takes the host's next event.
func (c *Counter) Add(event journal.Event) {
	switch {
	case event.Kind == journal.Power && event.Value != journal.Off:
		*c = Counter{ended: c.Counts(), boots: 1, free: event.Job}
	case invariant.StartsInspector(event):
		c.starts++
	case event.Kind == journal.Run:
		c.free = event.Value != journal.Provisioning
		switch event.Value {
		case journal.Erasing:
			c.ended.Erases++
		case journal.Inspecting:
			c.ended.FreeInspections++
		}
	}
}

// Counts returns the counts so far.
func (c *Counter) Counts() Counts {
	counts := c.ended
	if c.free {
		counts.FreeBoots += c.boots
	} else {
		counts.Boots += c.boots
		counts.Inspections += c.starts
	}
	return counts
}

// Count counts a host's events from an index of the lab's history on. The earlier
// ones say what a boot that had begun by then is for.
func Count(history []journal.Event, from int, host string) Counts {
	var c Counter
	for i, event := range history {
		if event.Host == host {
			if c.Add(event); i < from {
				c = Counter{free: c.free}
			}
		}
	}
	return c.Counts()
}
