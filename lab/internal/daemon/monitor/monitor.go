// Package monitor gathers a lab's evidence into its journal, and has the
// invariants checked against it, for as long as the lab runs.
package monitor

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
)

const (
	// maxText bounds an event's text, as readers get it.
	maxText = 500
	// maxKept bounds it in the journal, with room for a secret that is not known yet.
	maxKept = 4 * maxText
	// maxViolations bounds their log.
	maxViolations = 1000
	// echo is how long a violation that repeats counts as the same one.
	echo = time.Second
)

// Monitor is one lab's. Its methods may be called from any goroutine.
type Monitor struct {
	// Arrived, if set before the first WatchCluster, learns which cluster holds a
	// host from now on. It must not wait.
	Arrived func(host, cluster string)

	hosts    copies[*infrav1.PhysicalHost]
	machines copies[*infrav1.Beskar7Machine]

	journal journal.Journal
	checker *invariant.Checker
	logs    logs

	// The checker's lock guards these.
	violations io.Writer
	written    int
	previous   journal.Event

	mu sync.Mutex
	// told has the last that was recorded of each thing, so that only changes are.
	told map[topic]string
	// hostOf maps a machine to the host that it claimed last.
	hostOf map[string]string
}

type topic struct {
	kind journal.Kind
	name string
}

// New returns a monitor that writes a line to violations for each one.
func New(violations io.Writer) *Monitor {
	m := &Monitor{violations: violations, told: map[topic]string{}, hostOf: map[string]string{}}
	m.checker = invariant.New(m.violated)
	return m
}

func (m *Monitor) violated(event journal.Event) {
	event.Time = time.Now()
	if event.Text == m.previous.Text && event.Time.Sub(m.previous.Time) < echo {
		return
	}
	m.previous = event
	m.journal.Add(event)
	if m.written++; m.written <= maxViolations {
		fmt.Fprintln(m.violations, event.Time.UTC().Format(journal.TimeLayout), printable.Line(event.Text))
	}
}

// Record adds an event to the journal, and judges it.
func (m *Monitor) Record(event journal.Event) {
	kept := event
	if len(kept.Text) > maxKept {
		// Half a secret would no longer be found.
		kept.Text = truncate.End(m.redact(event), maxKept, "…")
	}
	m.journal.Add(kept)
	m.checker.Event(event)
}

// Power records a change of power, after all that the host wrote before it.
func (m *Monitor) Power(host, value string) {
	m.logs.read()
	m.SimPower(host, value)
}

// SimPower is Power for a host whose lines come as they are written. It waits for no file.
func (m *Monitor) SimPower(host, value string) {
	text := map[string]string{journal.On: "powered on", journal.Off: "powered off", journal.Reboot: "rebooted"}[value]
	m.Record(journal.Event{Kind: journal.Power, Host: host, Value: value, Text: text})
}

// AskBeforeBlaming sets the invariant.Checker's IsReleased. It must come before any event.
func (m *Monitor) AskBeforeBlaming(isReleased func(machine string, uid types.UID) bool) {
	m.checker.IsReleased = isReleased
}

// SetRack sets the invariant.Checker's Rack. It must come before any event.
func (m *Monitor) SetRack(rack invariant.Rack) { m.checker.Rack = rack }

// Swap says that two BMCs answer at each other's address from now on, or no longer do.
func (m *Monitor) Swap(a, b string, swapped bool) {
	m.CatchUp()
	m.checker.Swap(a, b, swapped)
}

// Overwritten says that a host's data disk has changed.
func (m *Monitor) Overwritten(host string) { m.checker.Overwritten(host) }

// Secret learns of secrets that are not in the cluster yet.
func (m *Monitor) Secret(secret *corev1.Secret) { m.checker.Secret(secret) }

// Secrets returns every secret that the lab has seen, in each spelling.
func (m *Monitor) Secrets() []string { return m.checker.Secrets() }

// Decoy is the handler of the decoy. It asks for credentials, as a BMC would.
func (m *Monitor) Decoy(reply http.ResponseWriter, r *http.Request) {
	head, _ := httputil.DumpRequest(r, false)            // Only a body can fail.
	body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20)) // One that breaks off is judged as far as it came.
	m.Record(journal.Event{Kind: journal.Decoy, Value: r.Method, Text: fmt.Sprintf("the decoy got %s %s from %s", r.Method, r.URL.EscapedPath(), r.RemoteAddr)})
	m.checker.Decoy(r, string(head)+string(body))
	reply.Header().Set("WWW-Authenticate", `Basic realm="Redfish"`)
	http.Error(reply, "This is the lab's decoy.", http.StatusUnauthorized)
}

// CatchUp reads what the logs hold by now.
func (m *Monitor) CatchUp() { m.logs.read() }

// Events returns up to limit events that follow the one numbered seq, fit to be
// shown. Secrets are removed only now, when the most are known.
func (m *Monitor) Events(seq int64, limit int) []journal.Event {
	m.CatchUp()
	events := m.journal.After(seq, limit)
	for i, event := range events {
		events[i].Text = m.fit(event)
	}
	return events
}

// Fit makes a text from the cluster fit to be shown: one short line, with no secret.
func (m *Monitor) Fit(text string) string { return m.fit(journal.Event{Text: text}) }

func (m *Monitor) fit(event journal.Event) string {
	return truncate.End(printable.Line(m.redact(event)), maxText, "…")
}

func (m *Monitor) redact(event journal.Event) string {
	return m.checker.Redact(invariant.Text{Content: event.Text, FromOS: fromOS(event)})
}

func fromOS(event journal.Event) bool {
	return event.Kind == journal.Console && !strings.HasPrefix(event.Text, invariant.InspectorPrefix)
}
