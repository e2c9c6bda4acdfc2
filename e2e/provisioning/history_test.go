//go:build e2e && long

package provisioning_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// history records every change of every host's state, which polling could miss.
type history struct {
	mu      sync.Mutex
	changes []change
}

type change struct {
	host  string
	state infrav1.HostState
}

// record is a setup step. It starts with the present states, and ends with the feature.
func (h *history) record(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
	current := map[string]infrav1.HostState{}
	add := func(object any) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if host := object.(*infrav1.PhysicalHost); current[host.Name] != host.Status.State {
			current[host.Name] = host.Status.State
			h.changes = append(h.changes, change{host.Name, host.Status.State})
		}
	}
	require.NoError(t, cfg.Client().Resources().Watch(&infrav1.PhysicalHostList{}).WithAddFunc(add).WithUpdateFunc(add).Start(t.Context()))
	return ctx
}

func (h *history) all() []change {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.changes)
}

// waitFor waits until a host has had exactly these states.
func (h *history) waitFor(t *testing.T, host string, want []infrav1.HostState) {
	t.Helper()
	suite.WaitFor(t, suite.ClusterTimeout, func(context.Context) ([]change, error) {
		return slices.DeleteFunc(h.all(), func(c change) bool { return c.host != host }), nil
	}, func(changes []change) bool {
		return slices.EqualFunc(changes, want, func(c change, state infrav1.HostState) bool { return c.state == state })
	})
}
