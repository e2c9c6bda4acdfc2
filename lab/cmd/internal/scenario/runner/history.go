package runner

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

const (
	// shownEvents is how many of a host's events a failure shows.
	shownEvents = 15
	// shownHosts is the most hosts that a failure or a timeline tells of.
	shownHosts = 10
)

// usedHosts returns those that the scenario names, or that its machines have held.
// One that has the whole lab also gets those that anyone claimed.
func (p *play) usedHosts(history []journal.Event) []string {
	hosts, machines, alone := p.scenario.Hosts(), p.scenario.Machines(), needsWholeLab(p.scenario)
	for _, event := range history[p.first:] {
		if event.Kind == journal.State && event.Machine != "" && (alone || contains(machines, event.Machine)) {
			hosts = append(hosts, event.Host)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

func contains(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// hostsOf returns the host that a step is about, or that its machine was made for.
func (p *play) hostsOf(step scenario.Step) []string {
	alone := scenario.Scenario{Steps: []scenario.Step{step}}
	machines := alone.Machines()
	for _, provision := range provisions(p.scenario) {
		if contains(machines, provision.Machine) {
			alone.Steps = append(alone.Steps, scenario.Step{Action: provision})
		}
	}
	return alone.Hosts()
}

// hosts returns those to tell of: the used ones, and any that broke an invariant. Of
// too many it takes those with a failure, or else the first.
func (p *play) hosts(history []journal.Event) []string {
	var culprits []string
	for _, event := range history[p.first:] {
		if event.Kind == journal.Violation && event.Host != "" {
			culprits = append(culprits, event.Host)
		}
	}
	distinct := func(lists ...[]string) []string {
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
	}
	hosts := distinct(p.usedHosts(history), culprits)
	if troubled := distinct(culprits, p.suspects); len(hosts) > shownHosts && len(troubled) > 0 {
		hosts = troubled
	}
	return hosts[:min(len(hosts), shownHosts)]
}

// eventsOf returns the scenario's events that are about some hosts, its machines
// or the whole lab, after those that say how the hosts were at its start.
func (p *play) eventsOf(history []journal.Event, hosts []string) (events []journal.Event) {
	for _, host := range hosts {
		for _, kind := range []journal.Kind{journal.State, journal.Connection, journal.Power} {
			for _, event := range slices.Backward(history[:p.first]) {
				if event.Host == host && event.Kind == kind {
					events = append(events, event)
					break
				}
			}
		}
	}
	elsewhere := map[string]bool{}
	for _, provision := range provisions(p.scenario) {
		elsewhere[provision.Machine] = provision.Host != "" && !slices.Contains(hosts, provision.Host)
	}
	machines := slices.DeleteFunc(p.scenario.Machines(), func(name string) bool { return elsewhere[name] })
	for _, event := range history[p.first:] {
		if slices.Contains(hosts, event.Host) || (event.Host == "" && (event.Machine == "" || contains(machines, event.Machine))) {
			events = append(events, event)
		}
	}
	slices.SortStableFunc(events, func(a, b journal.Event) int { return a.Time.Compare(b.Time) })
	return events
}

// lastEvents tells what led up to a step's failure, on the host that it is about
// or else on all of the scenario's.
func (p *play) lastEvents(step scenario.Step) string {
	history := p.lab.seen()
	hosts := p.hosts(history)
	if check, ok := step.Action.(scenario.Check); ok && check.Host != "" {
		hosts = []string{check.Host}
	}
	var text strings.Builder
	for _, host := range hosts {
		events := slices.DeleteFunc(p.eventsOf(history, []string{host}), func(event journal.Event) bool {
			return event.Kind == journal.BMC && event.Value == http.MethodGet && strings.HasSuffix(event.Text, " 200")
		})
		fmt.Fprintf(&text, "\nThe last events of %s:", host)
		for _, event := range worthShowing(events) {
			when := "before"
			if since := event.Time.Sub(p.result.Began); since >= 0 {
				when = fmt.Sprintf("%.1f s", since.Seconds())
			}
			fmt.Fprintf(&text, "\n  %8s  %-10s  %s", when, event.Kind, event.Text)
		}
	}
	return text.String()
}

var kernelLine = regexp.MustCompile(`^\[ *\d+\.\d{6}\] `)

// worthShowing returns the last events. If they start amid a kernel's complaint,
// its first lines come before them: those name the trouble, and the rest is stack.
func worthShowing(events []journal.Event) []journal.Event {
	last := max(0, len(events)-shownEvents)
	first := last
	for i := last; i >= 0 && i < len(events); i-- {
		if events[i].Kind != journal.Console {
			continue
		}
		if !kernelLine.MatchString(events[i].Text) {
			break
		}
		first = i
	}
	return slices.Concat(events[first:min(first+shownEvents, last)], events[last:])
}
