package report

import (
	"cmp"
	"slices"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// The most console lines of a host, and events of a scenario, that are listed.
const (
	maxConsoleLines = 400
	maxEvents       = 1000
)

// lane shows one host, or the whole lab.
type lane struct {
	Name    string
	Rows    []row
	Console listing
}

// listing is the last of some events.
type listing struct {
	Total, LeftOut int
	Entries        []entry
}

type entry struct {
	Clock, Host, Kind, Text string
}

// lanes returns the lab's lane, which may have no rows, and each host's.
func (s Scenario) lanes(a axis) (lab lane, hosts []lane) {
	all := history{a, withMachineHosts(s.Events)}
	names := slices.Clone(s.Hosts)
	for _, e := range all.events {
		if e.Host != "" && !slices.Contains(names, e.Host) {
			names = append(names, e.Host)
		}
	}
	on := func(host string) history { return all.where(func(e journal.Event) bool { return e.Host == host }) }
	for _, name := range names {
		hosts = append(hosts, on(name).lane(name))
	}
	return on("").lane("Whole lab"), hosts
}

// lane has only the rows in which something happened.
func (h history) lane(name string) lane {
	rows := slices.Concat([]row{
		{Name: "Violations", Class: "violations", Marks: stack(h.of(journal.Violation).pins(violationLook), 0)},
		{Name: "State", Class: "states", Marks: strip(h.of(journal.State).bands(stateLook))},
		{Name: "Consumer", Marks: strip(h.of(journal.State).bands(consumerLook))},
		{Name: "Faults", Marks: h.faults()},
		{Name: "Actions", Marks: stack(h.of(journal.Action).pins(actionLook), 0)},
		{Name: "Power", Marks: h.power()},
		{Name: "Inspector", Marks: h.runs()},
		{Name: "Erase", Marks: h.erases()},
		{Name: "Image", Marks: h.downloads()},
	}, h.machines(), []row{
		{Name: "BMC connection", Marks: strip(h.of(journal.Connection).bands(connectionLook))},
		{Name: "BMC requests", Class: "requests", Marks: h.requests(journal.BMC)},
		{Name: "Decoy requests", Class: "requests", Marks: h.requests(journal.Decoy)},
	})
	return lane{
		Name:    line(name),
		Rows:    slices.DeleteFunc(rows, func(r row) bool { return len(r.Marks) == 0 }),
		Console: h.of(journal.Console).list(maxConsoleLines),
	}
}

func (h history) list(limit int) listing {
	events := h.during().events
	l := listing{Total: len(events), LeftOut: max(len(events)-limit, 0)}
	for _, e := range events[l.LeftOut:] {
		l.Entries = append(l.Entries, entry{h.clock(e.Time), line(e.Host), line(string(e.Kind)), line(cmp.Or(e.Text, e.Value))})
	}
	return l
}

// withMachineHosts gives a machine's events the host that it had or went on to
// claim, so that its whole life is in one row.
func withMachineHosts(events []journal.Event) []journal.Event {
	events = slices.Clone(events)
	hosts, hostless := map[string]string{}, map[string][]int{}
	for i := range events {
		e := &events[i]
		if e.Kind != journal.Machine {
			continue
		}
		e.Host = cmp.Or(e.Host, hosts[e.Machine])
		hosts[e.Machine], hostless[e.Machine] = e.Host, append(hostless[e.Machine], i)
		if e.Host != "" || e.Value == journal.Deleted {
			for _, earlier := range hostless[e.Machine] {
				events[earlier].Host = e.Host
			}
			delete(hostless, e.Machine)
		}
		if e.Value == journal.Deleted {
			delete(hosts, e.Machine)
		}
	}
	return events
}
