// Package witness gathers a lab's evidence into its journal, and has the
// invariants checked against it, for as long as the lab runs.
package witness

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

// Witness is one lab's. Its methods may be called from any goroutine.
type Witness struct {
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

// New returns a witness that writes a line to violations for each one.
func New(violations io.Writer) *Witness {
	w := &Witness{violations: violations, told: map[topic]string{}, hostOf: map[string]string{}}
	w.checker = invariant.New(w.violated)
	return w
}

func (w *Witness) violated(event journal.Event) {
	event.Time = time.Now()
	if event.Text == w.previous.Text && event.Time.Sub(w.previous.Time) < echo {
		return
	}
	w.previous = event
	w.journal.Add(event)
	if w.written++; w.written <= maxViolations {
		fmt.Fprintln(w.violations, event.Time.UTC().Format(journal.TimeLayout), printable.Line(event.Text))
	}
}

// Record adds an event to the journal, and judges it.
func (w *Witness) Record(event journal.Event) {
	kept := event
	if len(kept.Text) > maxKept {
		// Half a secret would no longer be found.
		kept.Text = truncate.End(w.redact(event), maxKept, "…")
	}
	w.journal.Add(kept)
	w.checker.Event(event)
}

// Power records a change of power, after all that the host wrote before it.
func (w *Witness) Power(host, value string) {
	w.logs.read()
	w.SimPower(host, value)
}

// SimPower is Power for a host whose lines come as they are written. It waits for no file.
func (w *Witness) SimPower(host, value string) {
	text := map[string]string{journal.On: "powered on", journal.Off: "powered off", journal.Reboot: "rebooted"}[value]
	w.Record(journal.Event{Kind: journal.Power, Host: host, Value: value, Text: text})
}

// AskBeforeBlaming sets the invariant.Checker's LetGo. It must come before any event.
func (w *Witness) AskBeforeBlaming(letGo func(machine string, uid types.UID) bool) {
	w.checker.LetGo = letGo
}

// SetRack sets the invariant.Checker's Rack. It must come before any event.
func (w *Witness) SetRack(rack invariant.Rack) { w.checker.Rack = rack }

// Swap says that two BMCs answer at each other's address from now on, or no longer do.
func (w *Witness) Swap(a, b string, swapped bool) {
	w.CatchUp()
	w.checker.Swap(a, b, swapped)
}

// Overwritten says that a host's data disk has changed.
func (w *Witness) Overwritten(host string) { w.checker.Overwritten(host) }

// Secret learns of secrets that are not in the cluster yet.
func (w *Witness) Secret(secret *corev1.Secret) { w.checker.Secret(secret) }

// Secrets returns every secret that the lab has seen, in each spelling.
func (w *Witness) Secrets() []string { return w.checker.Secrets() }

// Decoy is the handler of the decoy. It asks for credentials, as a BMC would.
func (w *Witness) Decoy(reply http.ResponseWriter, r *http.Request) {
	head, _ := httputil.DumpRequest(r, false)            // Only a body can fail.
	body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20)) // One that breaks off is judged as far as it came.
	w.Record(journal.Event{Kind: journal.Decoy, Value: r.Method, Text: fmt.Sprintf("the decoy got %s %s from %s", r.Method, r.URL.EscapedPath(), r.RemoteAddr)})
	w.checker.Decoy(r, string(head)+string(body))
	reply.Header().Set("WWW-Authenticate", `Basic realm="Redfish"`)
	http.Error(reply, "This is the lab's decoy.", http.StatusUnauthorized)
}

// CatchUp reads what the logs hold by now.
func (w *Witness) CatchUp() { w.logs.read() }

// Events returns up to limit events that follow the one numbered seq, fit to be
// shown. Secrets are removed only now, when the most are known.
func (w *Witness) Events(seq int64, limit int) []journal.Event {
	w.CatchUp()
	events := w.journal.After(seq, limit)
	for i, event := range events {
		events[i].Text = w.fit(event)
	}
	return events
}

// Fit makes a text from the cluster fit to be shown: one short line, with no secret.
func (w *Witness) Fit(text string) string { return w.fit(journal.Event{Text: text}) }

func (w *Witness) fit(event journal.Event) string {
	return truncate.End(printable.Line(w.redact(event)), maxText, "…")
}

func (w *Witness) redact(event journal.Event) string {
	return w.checker.Redact(invariant.Text{Content: event.Text, FromOS: fromOS(event)})
}

func fromOS(event journal.Event) bool {
	return event.Kind == journal.Console && !strings.HasPrefix(event.Text, invariant.InspectorPrefix)
}
