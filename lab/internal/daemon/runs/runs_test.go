package runs

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

func power(value string, job bool) []journal.Event {
	return []journal.Event{{Kind: journal.Power, Host: "h", Value: value, Job: job}}
}

// prints returns the events of some lines of the inspector.
func prints(texts ...string) (events []journal.Event) {
	for _, text := range texts {
		text = "inspector: [1.5s] " + text
		events = append(events, journal.Event{Kind: journal.Console, Host: "h", Text: text})
		if event, ok := FromConsole("h", text); ok {
			events = append(events, event)
		}
	}
	return events
}

func TestAFreeHostsBootsAreCountedApart(t *testing.T) {
	var (
		on, onForJob, off = power(journal.On, false), power(journal.On, true), power(journal.Off, false)
		start             = prints("loading drivers")
		deploy            = slices.Concat(start, prints("waiting for bootstrap data"), power(journal.Reboot, false))
		erase             = slices.Concat(start, prints("mode erase"))
	)
	for name, c := range map[string]struct {
		before, events []journal.Event
		want           Counts
	}{
		"a whole cycle":               {nil, slices.Concat(on, deploy, off, onForJob, erase, off), Counts{Boots: 2, Inspections: 1, FreeBoots: 1, Erases: 1}},
		"an inspection":               {nil, slices.Concat(onForJob, start, prints("mode inspect"), off), Counts{FreeBoots: 1, FreeInspections: 1}},
		"before the mode is said":     {nil, slices.Concat(onForJob, start), Counts{FreeBoots: 1}},
		"a job that was seen late":    {nil, slices.Concat(on, erase), Counts{FreeBoots: 1, Erases: 1}},
		"a claim that was seen late":  {nil, slices.Concat(onForJob, deploy), Counts{Boots: 2, Inspections: 1}},
		"a boot that nothing asked":   {nil, on, Counts{Boots: 1}},
		"an erase that began earlier": {slices.Concat(on, deploy, onForJob), erase, Counts{Erases: 1}},
		"a deploy that began earlier": {on, deploy, Counts{Boots: 1, Inspections: 1}},
	} {
		history := slices.Concat(c.before, c.events)
		assert.Equal(t, c.want, Count(history, len(c.before), "h"), name)
		assert.Zero(t, Count(history, 0, "other"), name)
	}
}

func TestOnlyTheInspectorsOwnLinesCount(t *testing.T) {
	_, found := FromConsole("h", "tiny: user-data: inspector: mode erase")
	assert.False(t, found)
	event, _ := FromConsole("h", "inspector: vda is erased")
	assert.Equal(t, journal.Event{Kind: journal.Erase, Host: "h", Value: journal.Finished, Text: "vda is erased"}, event)
	event, _ = FromConsole("h", "inspector: [ 12.5s] erasing vda (4 GB): NVMe user-data erase")
	assert.Equal(t, journal.Started, event.Value)
	_, found = FromConsole("h", "inspector: [ 17.5s] erasing vda: 256 of 4096 MiB (6%)")
	assert.False(t, found, "progress is no new start")
}
