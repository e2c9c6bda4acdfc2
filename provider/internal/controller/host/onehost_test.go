package host_test

import (
	"maps"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

var everyStage = []stage{brandNew, available, inUse, inspecting, deploying, ready, bmcError, runFailure}

// oneHost is a testEnv with one host, h, whose machine the test plays.
type oneHost struct {
	*testEnv
	// writes are those of the host controller, each as a verb and a kind.
	writes []string
	// refuse picks the requests of the host controller that fail.
	refuse func(memory.Request) bool
}

// withOneHost runs a subtest with a host that has settled in a stage. The clock
// stands still unless the test sleeps.
func withOneHost(t *testing.T, name string, at stage, test func(*testing.T, *oneHost)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &oneHost{testEnv: newTestEnv(t, memory.New())}
			b.api.Admit = b.admit
			b.create(newHost("h"))
			b.api.Fast = true
			b.bringTo(at)
			b.api.Fast, b.writes = false, nil
			test(t, b)
		})
	})
}

func (b *oneHost) admit(r memory.Request) memory.Fate {
	switch {
	case r.Actor != hostController:
	case b.refuse != nil && b.refuse(r):
		return memory.Refused
	case r.Writes():
		b.writes = append(b.writes, r.Verb+" "+r.Kind)
	}
	return memory.Served
}

func (b *oneHost) bringTo(at stage) {
	switch at {
	case available:
		b.bringTo(brandNew)
		b.probe(healthy())
	case inUse:
		b.bringTo(available)
		b.claim("m")
	case inspecting:
		b.bringTo(inUse)
		b.request(infrav1.RequestInspect)
	case deploying:
		b.bringTo(inspecting)
		b.call(wire.RouteInspection, `{"model":"R1"}`)
		b.request(infrav1.RequestInspectComplete)
	case ready:
		b.bringTo(deploying)
		b.call(wire.RouteProvisioned, "")
	case bmcError:
		b.bringTo(inUse)
		b.probe(fault(infrav1.BMCUnreachableReason))
	case runFailure:
		b.bringTo(deploying)
		b.call(wire.RouteProvisionFailed, `{"reason":"bad digest"}`)
	}
	b.settle()
	require.Equal(b.t, at, stageOf(b.h()))
}

func (b *oneHost) h() *infrav1.PhysicalHost { return b.host("h") }

// annotations returns the host's, but for its pin.
func (b *oneHost) annotations() map[string]string {
	all := maps.Clone(b.h().Annotations)
	delete(all, infrav1.PinnedIdentityAnnotation)
	return all
}

func (b *oneHost) pass() error { return b.reconcile(b.hosts, "h") }

// settle makes passes until one writes nothing.
func (b *oneHost) settle() {
	b.t.Helper()
	for range 8 {
		before := len(b.writes)
		require.NoError(b.t, b.pass())
		if len(b.writes) == before {
			return
		}
	}
	require.Fail(b.t, "the host never settles")
}

func (b *oneHost) probe(seen *redfish.Observation) { b.pool.watched["h"].seen = seen }

// claim makes a new machine the consumer, with credentials.
func (b *oneHost) claim(name string) {
	b.create(newMachine(name))
	edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { fixture.Claim(h, b.machine(name)) })
	_, err := b.tokens().Issue(b.ctx, b.h(), token.Provision, b.machine(name), fixture.Timeouts, time.Now())
	require.NoError(b.t, err)
}

func (b *oneHost) release() {
	edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Spec.ConsumerRef = nil })
}

func (b *oneHost) credentials() *token.Credentials {
	credentials, err := b.tokens().Get(b.ctx, b.h())
	require.NoError(b.t, err)
	return credentials
}

func (b *oneHost) request(value string) {
	edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { b.credentials().Sign(h, requestKey, value, nil) })
}

func (b *oneHost) call(route wire.Route, body string) {
	b.t.Helper()
	assert.Equal(b.t, http.StatusAccepted, b.post(route, "h", body))
}
