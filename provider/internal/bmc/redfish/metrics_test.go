package redfish

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// counted returns the value of the counter with these labels, in the order of their names.
func counted(t *testing.T, name string, labels ...string) float64 {
	t.Helper()
	families, err := ctrlmetrics.Registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var values []string
			for _, label := range metric.GetLabel() {
				values = append(values, label.GetValue())
			}
			if strings.HasSuffix(family.GetName(), name) && assert.ObjectsAreEqual(labels, values) {
				return metric.GetCounter().GetValue()
			}
		}
	}
	return 0
}

// growth returns a function that tells how much a counter has grown since now.
func growth(t *testing.T, name string, labels ...string) func() int {
	t.Helper()
	before := counted(t, name, labels...)
	return func() int { return int(counted(t, name, labels...) - before) }
}

func TestConnectionsAndResetsAreCounted(t *testing.T) {
	const resets, connections = "power_operations_total", "redfish_connections_total"
	var (
		on        = growth(t, resets, "ns", "On", metrics.Success)
		onFailed  = growth(t, resets, "ns", "On", metrics.Failure)
		offFailed = growth(t, resets, "ns", "ForceOff", metrics.Failure)
		answered  = growth(t, connections, "none", "ns", metrics.Success)
		refused   = growth(t, connections, "RedfishConnectionFailed", "ns", metrics.Failure)
	)
	p := newPoolFixture(t, nil)
	p.awaitObservation()
	assert.Equal(t, 1, answered())

	overtaken := command("overtaken", (*Client).PowerOn)
	overtaken.Allowed = func(context.Context) error { return errors.New("released") }
	require.Error(t, p.awaitOutcome(overtaken))
	require.NoError(t, p.awaitOutcome(command("on", (*Client).PowerOn)))
	p.await(func() bool { return p.observe().System.PowerState == "On" })
	assert.Equal(t, 3, answered(), "the command and the probe that follows it")

	p.SetFault(always(http.StatusForbidden))
	require.Error(t, p.awaitOutcome(command("off", (*Client).ForceOff)))
	assert.Equal(t, []int{1, 0, 1, 1}, []int{on(), onFailed(), offFailed(), refused()})
}
