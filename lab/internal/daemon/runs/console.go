// Package runs tells the boots of a machine from those that a free host makes to be
// erased or inspected.
package runs

import (
	"regexp"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
)

// lines has those of the inspector that mark a step. An event with no text gets the line's own.
var lines = []struct {
	pattern *regexp.Regexp
	event   journal.Event
}{
	{line(`booted from virtual media`), journal.Event{Kind: journal.MediaBoot}},
	{line(`waiting for bootstrap data`), journal.Event{Kind: journal.Run, Value: journal.Provisioning, Text: "the inspector runs for a machine"}},
	{line(`mode (?:erase|clean)`), journal.Event{Kind: journal.Run, Value: journal.Erasing, Text: "the inspector runs to erase the host"}},
	{line(`mode inspect`), journal.Event{Kind: journal.Run, Value: journal.Inspecting, Text: "the inspector runs to inspect the free host"}},
	{line(`erasing .*: [A-Za-z][A-Za-z -]*`), journal.Event{Kind: journal.Erase, Value: journal.Started}},
	{line(`\S+ is erased`), journal.Event{Kind: journal.Erase, Value: journal.Finished}},
}

// line matches a text after the inspector's prefix and its time since boot.
func line(text string) *regexp.Regexp {
	return regexp.MustCompile(`^` + invariant.InspectorPrefix + `(?:\[[^]]*\] )?(` + text + `)$`)
}

// FromConsole returns the MediaBoot, Run or Erase event that a line of a host's console stands for, if any.
func FromConsole(host, text string) (journal.Event, bool) {
	for _, l := range lines {
		if found := l.pattern.FindStringSubmatch(text); found != nil {
			event := l.event
			if event.Host = host; event.Text == "" {
				event.Text = found[1]
			}
			return event, true
		}
	}
	return journal.Event{}, false
}
