package runner

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

const (
	// shownEvents is how many of a host's events a failure shows.
	shownEvents = 15
	// shownHosts is the most hosts that a failure or a timeline shows.
	shownHosts = 10
)

// usedHosts returns those that the scenario names, or that its machines have held.
// If it runs alone, every host that was claimed counts.
func (r *run) usedHosts(history []journal.Event) sets.Set[string] {
	hosts, machines, alone := r.scenario.Hosts(), r.scenario.Machines(), needsWholeLab(r.scenario)
	for _, event := range history[r.env.Start:] {
		if event.Kind == journal.State && event.Machine != "" && (alone || machines.Has(event.Machine)) {
			hosts.Insert(event.Host)
		}
	}
	return hosts
}

// hostsOf returns the hosts that a step names, and those that its machine was provisioned for.
func (r *run) hostsOf(s step.Step) []string {
	scope := s.Scope()
	hosts := []string{scope.Host, scope.OtherHost}
	for _, provision := range provisions(r.scenario) {
		if provision.Machine == scope.Machine {
			hosts = append(hosts, provision.Host)
		}
	}
	return hosts
}

// hosts returns the hosts to show: those used, and any that broke an invariant. If
// there are too many, it keeps those with a failure, or else the first ones.
func (r *run) hosts(history []journal.Event) []string {
	hosts, failed := r.usedHosts(history), sets.New(r.failedHosts...).Delete("")
	for _, event := range history[r.env.Start:] {
		if event.Kind == journal.Violation && event.Host != "" {
			hosts.Insert(event.Host)
			failed.Insert(event.Host)
		}
	}
	if len(hosts) > shownHosts && len(failed) > 0 {
		hosts = failed
	}
	return sets.List(hosts)[:min(len(hosts), shownHosts)]
}

// eventsOf returns the scenario's events that are about some hosts, its machines
// or the whole lab, after those that say how the hosts were at its start.
func (r *run) eventsOf(history []journal.Event, hosts []string) (events []journal.Event) {
	for _, host := range hosts {
		for _, kind := range []journal.Kind{journal.State, journal.Connection, journal.Power} {
			for _, event := range slices.Backward(history[:r.env.Start]) {
				if event.Host == host && event.Kind == kind {
					events = append(events, event)
					break
				}
			}
		}
	}
	machines := r.scenario.Machines()
	for _, provision := range provisions(r.scenario) {
		if provision.Host == "" || slices.Contains(hosts, provision.Host) {
			machines.Insert(provision.Machine)
		} else {
			machines.Delete(provision.Machine)
		}
	}
	for _, event := range history[r.env.Start:] {
		if slices.Contains(hosts, event.Host) || (event.Host == "" && (event.Machine == "" || machines.Has(event.Machine))) {
			events = append(events, event)
		}
	}
	slices.SortStableFunc(events, func(a, b journal.Event) int { return a.Time.Compare(b.Time) })
	return events
}

// lastEvents shows what led up to a step's failure, on the host that it is about
// or else on all of the scenario's.
func (r *run) lastEvents(s step.Step) string {
	history := r.lab.CachedHistory()
	hosts := r.hosts(history)
	if scope := s.Scope(); scope.ReadOnly && scope.Host != "" {
		hosts = []string{scope.Host}
	}
	var text strings.Builder
	for _, host := range hosts {
		events := slices.DeleteFunc(r.eventsOf(history, []string{host}), func(event journal.Event) bool {
			return event.Kind == journal.BMC && event.Value == http.MethodGet && event.Status == http.StatusOK
		})
		fmt.Fprintf(&text, "\nThe last events of %s:", host)
		for _, event := range tail(events) {
			when := "before"
			if since := event.Time.Sub(r.result.Began); since >= 0 {
				when = fmt.Sprintf("%.1f s", since.Seconds())
			}
			fmt.Fprintf(&text, "\n  %8s  %-10s  %s", when, event.Kind, event.Text)
		}
	}
	return text.String()
}

var kernelLine = regexp.MustCompile(`^\[ *\d+\.\d{6}\] `)

// tail returns the last events. If they start inside a kernel trace, it also returns
// the trace's first lines, which name the cause.
func tail(events []journal.Event) []journal.Event {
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
