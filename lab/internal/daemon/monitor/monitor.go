// Package monitor records what happens in a lab in its journal, and checks the
// invariants against it, for as long as the lab runs.
package monitor

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/runs"
)

const (
	// maxText bounds an event's text, as readers get it.
	maxText = 500
	// maxKept bounds it in the journal, with room for a secret that is not known yet.
	maxKept = 4 * maxText
	// maxViolations bounds their log.
	maxViolations = 1000
	// repeatWindow is how long a violation that repeats counts as the same one.
	repeatWindow = time.Second
)

// Lab is what a monitor needs of the daemon.
type Lab interface {
	invariant.Rack
	// HostArrived learns which cluster holds a host from now on. It must not wait.
	HostArrived(host, cluster string)
	// FreeBoot learns whether a host is in a boot for an erase or a free host's inspection.
	// It must not call the monitor.
	FreeBoot(host string, free bool)
}

// Monitor watches one lab. Its methods may be called from any goroutine.
type Monitor struct {
	// DriverStarts is called when iPXE or the inspector is about to take over a host's NIC.
	DriverStarts func(host string)

	// Checker takes what makes no event in the journal, such as a secret.
	Checker *invariant.Checker
	lab     Lab

	hosts    copies[*infrav1.PhysicalHost]
	machines copies[*infrav1.Beskar7Machine]

	journal journal.Journal
	logs    logs

	// The checker's lock guards these.
	violations io.Writer
	written    int
	previous   journal.Event

	mu sync.Mutex
	// lastRecorded has each topic's last value, so that only changes are recorded.
	lastRecorded map[topic]string
	// hostOf maps a machine to the host that it claimed last.
	hostOf map[string]string
	// hasJob has the free hosts that are due to be erased or inspected.
	hasJob   map[string]bool
	counters map[string]runs.Counter
}

type topic struct {
	kind journal.Kind
	name string
}

// New returns a monitor that writes a line to violations for each one.
func New(lab Lab, violations io.Writer) *Monitor {
	m := &Monitor{
		lab: lab, violations: violations, lastRecorded: map[topic]string{}, hostOf: map[string]string{},
		hasJob: map[string]bool{}, counters: map[string]runs.Counter{}, DriverStarts: func(string) {},
	}
	m.Checker = invariant.New(lab, m.violated)
	return m
}

func (m *Monitor) violated(event journal.Event) {
	event.Time = time.Now()
	if event.Text == m.previous.Text && event.Time.Sub(m.previous.Time) < repeatWindow {
		return
	}
	m.previous = event
	m.journal.Add(event)
	if m.written++; m.written <= maxViolations {
		fmt.Fprintln(m.violations, event.Time.UTC().Format(journal.TimeLayout), printable.Line(event.Text))
	}
}

// Record adds an event to the journal, and checks it.
func (m *Monitor) Record(event journal.Event) {
	kept := event
	if len(kept.Text) > maxKept {
		// Redact first: a secret that is cut in half would no longer be found.
		kept.Text = truncate.End(m.redact(event), maxKept, "…")
	}
	m.journal.Add(kept)
	m.count(event)
	m.Checker.Event(event)
}

func (m *Monitor) count(event journal.Event) {
	m.mu.Lock()
	counter := m.counters[event.Host]
	counter.Add(event)
	m.counters[event.Host] = counter
	m.mu.Unlock()
	switch event.Kind {
	case journal.Power:
		m.lab.FreeBoot(event.Host, event.Job)
	case journal.Run:
		m.lab.FreeBoot(event.Host, event.Value != journal.Provisioning)
	}
}

// Counts returns those of a host since the lab started.
func (m *Monitor) Counts(host string) runs.Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	counter := m.counters[host]
	return counter.Counts()
}

// Power records a change of power, after all that the host wrote before it.
func (m *Monitor) Power(host, value string) {
	m.CatchUp()
	m.SimPower(host, value)
}

// SimPower is Power for a host whose lines come as they are written. It waits for no file.
func (m *Monitor) SimPower(host, value string) {
	text := map[string]string{journal.On: "powered on", journal.Off: "powered off", journal.Reboot: "rebooted"}[value]
	m.mu.Lock()
	job := m.hasJob[host] && value != journal.Off
	m.mu.Unlock()
	m.Record(journal.Event{Kind: journal.Power, Host: host, Value: value, Job: job, Text: text})
}

// Decoy is the handler of the decoy. It asks for credentials, as a BMC would.
func (m *Monitor) Decoy(reply http.ResponseWriter, r *http.Request) {
	head, _ := httputil.DumpRequest(r, false)            // Only a body can fail.
	body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20)) // One that breaks off is checked as far as it came.
	m.Record(journal.Event{Kind: journal.Decoy, Value: r.Method, Text: fmt.Sprintf("the decoy got %s %s from %s", r.Method, r.URL.EscapedPath(), r.RemoteAddr)})
	m.Checker.Decoy(r, string(head)+string(body))
	reply.Header().Set("WWW-Authenticate", `Basic realm="Redfish"`)
	http.Error(reply, "This is the lab's decoy.", http.StatusUnauthorized)
}

// CatchUp reads what the logs hold by now.
func (m *Monitor) CatchUp() { m.logs.read() }

// Events returns up to limit events that follow the one numbered seq, sanitized.
// Secrets are removed this late because more of them are known by then.
func (m *Monitor) Events(seq int64, limit int) []journal.Event {
	m.CatchUp()
	events := m.journal.After(seq, limit)
	for i, event := range events {
		events[i].Text = m.sanitize(event)
	}
	return events
}

// Sanitize turns a text from the cluster into one short line with no secret.
func (m *Monitor) Sanitize(text string) string { return m.sanitize(journal.Event{Text: text}) }

func (m *Monitor) sanitize(event journal.Event) string {
	return truncate.End(printable.Line(m.redact(event)), maxText, "…")
}

func (m *Monitor) redact(event journal.Event) string {
	return m.Checker.Redact(invariant.Text{Content: event.Text, FromOS: fromOS(event)})
}

func fromOS(event journal.Event) bool {
	return event.Kind == journal.Console && !strings.HasPrefix(event.Text, invariant.InspectorPrefix)
}
