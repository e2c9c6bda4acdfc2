//go:build e2e && long

package provisioning_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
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

// recordStates starts a history with the present states, and keeps it until the
// test ends.
func recordStates(t *testing.T) *history {
	watch, err := kube.Watch(t.Context(), &infrav1.PhysicalHostList{})
	require.NoError(t, err)
	h := &history{}
	go func() {
		current := map[string]infrav1.HostState{}
		for event := range watch.ResultChan() {
			if host, ok := event.Object.(*infrav1.PhysicalHost); ok && current[host.Name] != host.Status.State {
				current[host.Name] = host.Status.State
				h.mu.Lock()
				h.changes = append(h.changes, change{host.Name, host.Status.State})
				h.mu.Unlock()
			}
		}
	}()
	return h
}

func (h *history) all() []change {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.changes)
}

func (h *history) of(host string) []infrav1.HostState {
	var states []infrav1.HostState
	for _, change := range h.all() {
		if change.host == host {
			states = append(states, change.state)
		}
	}
	return states
}
