//go:build e2e

package lab

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// BenchmarkUp times, by turns, the whole of b7lab up and only kind's creation of a
// cluster from the same node image. It needs root or sudo.
func BenchmarkUp(b *testing.B) {
	l, err := New(Options{Name: "e2e", BinDir: "../bin"})
	require.NoError(b, err)
	down := func() { require.NoError(b, l.Down(b.Context())) }
	up := func() time.Duration {
		down()
		began := time.Now()
		out, err := exec.CommandContext(b.Context(), l.bin.Path(tools.B7lab), "--name", l.Name(), "up", "--hosts", "3").CombinedOutput()
		require.NoError(b, err, "%s", out)
		return time.Since(began)
	}
	bare := func() (took time.Duration) {
		down()
		spec := state.Spec{Name: l.Name(), Tools: string(l.bin), Hosts: state.DefaultHosts(1), Clusters: 1, OnlyKind: true}
		_, err := l.start(b.Context(), spec, "", func(event progress.Event) {
			if event.Kind == progress.Done && strings.Contains(event.Text, "kind cluster") {
				took = event.Took
			}
		})
		require.NoError(b, err)
		require.NotZero(b, took)
		return took
	}
	bare() // It fills the cache.

	var ours, kinds time.Duration
	for b.Loop() {
		ours, kinds = ours+up(), kinds+bare()
	}
	down()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Seconds()/float64(b.N), "up-s")
	b.ReportMetric(kinds.Seconds()/float64(b.N), "kind-s")
}
