package runner

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// answerRequests creates a PhysicalHost, whose status shows its requests after a delay.
func (f *fakeLab) answerRequests(name string, delay time.Duration) {
	f.create(&infrav1.PhysicalHost{ObjectMeta: named(name)})
	from := time.Now().Add(delay)
	f.intercept.Get = func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
		err := c.Get(ctx, key, object)
		if host, ok := object.(*infrav1.PhysicalHost); ok && !time.Now().Before(from) {
			host.Status.Cleaning.ObservedRequest, host.Status.Inspection.ObservedRequest = host.CleaningRequest(), host.InspectionRequest()
			host.Status.Reboot.ObservedRequest = host.RebootRequest()
		}
		return err
	}
}

func (f *fakeLab) object(name string) *infrav1.PhysicalHost {
	host := &infrav1.PhysicalHost{ObjectMeta: named(name)}
	require.True(f.t, f.has(host))
	return host
}

// erase keeps a host Cleaning and on for a while.
func (f *fakeLab) erase(host string, takes time.Duration) {
	f.claim(host, "", "Cleaning")
	f.power(host, journal.On)
	f.after(takes, func() { f.power(host, journal.Off); f.claim(host, "", "Available") })
}

func TestRequests(t *testing.T) {
	for step, read := range map[string]func(*infrav1.PhysicalHost) string{
		"erase": (*infrav1.PhysicalHost).CleaningRequest, "inspect": (*infrav1.PhysicalHost).InspectionRequest,
	} {
		simulate(t, step+" waits to be seen, and is withdrawn", func(t *testing.T, f *fakeLab) {
			f.answerRequests("host-0", time.Minute)
			var asked string
			f.when("done "+step, func() { asked = read(f.object("host-0")) })
			result := f.run(step + ": {host: host-0}")
			requirePassed(t, result)
			assert.Equal(t, time.Minute, result.Took)
			assert.NotEmpty(t, asked)
			assert.Empty(t, read(f.object("host-0")))
		})
		simulate(t, step+" is never seen", func(t *testing.T, f *fakeLab) {
			f.answerRequests("host-0", time.Hour)
			requireFailed(t, f.run(step+": {host: host-0}"), "the provider has not seen the request")
		})
	}
}

func TestTheCleaningModeIsRestoredLast(t *testing.T) {
	simulate(t, "after the erase", func(t *testing.T, f *fakeLab) {
		f.create(&infrav1.PhysicalHost{ObjectMeta: named("host-0"), Spec: infrav1.PhysicalHostSpec{Cleaning: &infrav1.Cleaning{Mode: infrav1.CleaningMetadata}}})
		var during infrav1.CleaningMode
		f.when("started clean up", func() { f.erase("host-0", time.Minute) })
		f.after(30*time.Second, func() { during = f.object("host-0").CleaningMode() })
		requirePassed(t, f.run("cleaning: {host: host-0, mode: Disabled}", "cleaning: {host: host-0, mode: Full}"))
		assert.Equal(t, infrav1.CleaningFull, during)
		assert.Equal(t, infrav1.CleaningMetadata, f.object("host-0").CleaningMode())
	})
}

func TestAScenarioStartsAfterAnErase(t *testing.T) {
	simulate(t, "that ends", func(t *testing.T, f *fakeLab) {
		f.erase("host-0", time.Minute)
		f.erase("host-1", time.Hour)
		requirePassed(t, f.run("expect: {host: host-0, power: Off, boots: 0}"))
	})
	simulate(t, "that does not", func(t *testing.T, f *fakeLab) {
		f.erase("host-0", time.Hour)
		requireFailed(t, f.run("expect: {host: host-0, power: Off}"), "it cannot start: host-0 is still Cleaning")
	})
}

func TestTheCleanUpAndAnErase(t *testing.T) {
	healed := journal.Event{Kind: journal.Heal, Host: "host-0", Value: fault.LinkDown}
	for name, c := range map[string]struct {
		since []journal.Event
		cuts  []string
	}{
		"it waits for one":                        {},
		"also if the network was down meanwhile":  {since: []journal.Event{console("host-0", "inspector: loading drivers"), healed}},
		"it cuts one that had no network to boot": {since: []journal.Event{healed}, cuts: []string{"fault power-cut host-0"}},
	} {
		simulate(t, name, func(t *testing.T, f *fakeLab) {
			f.when("started clean up", func() { f.erase("host-0", time.Minute); f.record(c.since...) })
			requirePassed(t, f.run("expect: {host: host-0, power: Off}"))
			assert.Equal(t, c.cuts, f.changes)
			f.assertClean()
		})
	}
	simulate(t, "it tries a failed one again, once", func(t *testing.T, f *fakeLab) {
		host := &infrav1.PhysicalHost{ObjectMeta: named("host-0")}
		host.Status.Conditions = []metav1.Condition{{Type: infrav1.HostCleanedCondition, Reason: infrav1.CleaningTimedOutReason}}
		f.create(host)
		var first string
		f.when("started clean up", func() { f.claim("host-0", "", "Error") })
		f.after(labclient.ClusterTimeout/2, func() { first = f.object("host-0").CleaningRequest() })
		requireFailed(t, f.run("expect: {host: host-0, power: Off}"), "host-0 is left Error")
		assert.NotEmpty(t, first)
		assert.Equal(t, first, f.object("host-0").CleaningRequest())
	})
}
