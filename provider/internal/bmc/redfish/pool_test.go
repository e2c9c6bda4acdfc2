package redfish

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/accesstest"
)

// eventuallyTimeout is less than a request to a hung BMC takes.
const (
	eventuallyTimeout = 20 * time.Second
	tick              = 5 * time.Millisecond
)

// poolFixture is one host in a running pool.
type poolFixture struct {
	*fixture
	pool     *Pool
	key      client.ObjectKey
	revision string
	interval time.Duration
	changes  *atomic.Int32
}

func newPoolFixture(t *testing.T, fault fakebmc.Fault) poolFixture {
	t.Helper()
	return newFixture(t, fakebmc.Config{}, fault).startPool(logr.Discard())
}

func (r *fixture) startPool(log logr.Logger) poolFixture {
	t := r.t
	pool, stopped := NewPool(r.secrets, r.proxy, log), make(chan error)
	pool.route.dial = r.dial
	go func() { stopped <- pool.Start(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	return poolFixture{fixture: r, pool: pool, key: client.ObjectKey{Namespace: "ns", Name: "h"}, interval: time.Hour, changes: &atomic.Int32{}}
}

func (p poolFixture) observe() *Observation {
	return p.pool.Observe(p.key, Target{Connection: p.conn, Revision: p.revision}, p.interval, func() { p.changes.Add(1) })
}

func (p poolFixture) await(condition func() bool) {
	p.t.Helper()
	require.Eventually(p.t, condition, eventuallyTimeout, tick)
}

func (p poolFixture) awaitObservation() *Observation {
	p.t.Helper()
	p.await(func() bool { return p.observe() != nil })
	return p.observe()
}

func (p poolFixture) awaitOutcome(cmd Command) (err error) {
	p.t.Helper()
	p.await(func() (done bool) {
		done, err = p.pool.Do(p.key, cmd)
		return done
	})
	return err
}

func command(id string, run func(*Client, context.Context) error) Command {
	return Command{
		ID:       id,
		Guard:    anyServer,
		Allowed:  func(context.Context) error { return nil },
		Run:      func(ctx context.Context, c *Client) error { return run(c, ctx) },
		Finished: func() {},
	}
}

// holdWrites keeps every write waiting until release is closed.
func holdWrites(release <-chan struct{}) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if r.Method != http.MethodGet {
			select {
			case <-release:
			case <-r.Context().Done():
				return
			}
		}
		bmc.ServeHTTP(w, r)
	}
}

func TestOnlyAChangeWakesTheHost(t *testing.T) {
	p := newPoolFixture(t, nil)
	p.interval = time.Millisecond
	assert.Equal(t, "Off", p.awaitObservation().System.PowerState)
	p.await(func() bool { return len(p.Requests()) > 20 })
	assert.EqualValues(t, 1, p.changes.Load())
}

func TestAResetIsFollowedByAProbe(t *testing.T) {
	p := newPoolFixture(t, nil)
	p.awaitObservation()
	require.NoError(t, p.awaitOutcome(command("on", (*Client).PowerOn)))
	p.await(func() bool { return p.observe().System.PowerState == "On" })
}

func TestACommandThatIsNoLongerAllowedWritesNothing(t *testing.T) {
	p := newPoolFixture(t, nil)
	p.awaitObservation()
	released := errors.New("released")
	cmd := command("on", (*Client).PowerOn)
	cmd.Allowed = func(context.Context) error { return released }
	require.ErrorIs(t, p.awaitOutcome(cmd), released)
	assert.Empty(t, p.Writes())
	assert.Nil(t, p.observe().Err, "that is no fault of the BMC")
}

func TestAFailedCommandCountsAsAProbeAndIsNotHammered(t *testing.T) {
	p := newPoolFixture(t, nil)
	p.awaitObservation()
	p.SetFault(fakebmc.Status(http.StatusServiceUnavailable))
	cmd := command("on", (*Client).PowerOn)
	requireReason(t, p.awaitOutcome(cmd), infrav1.BMCUnreachableReason)
	requireReason(t, p.observe().Err, infrav1.BMCUnreachableReason)

	p.SetFault(nil)
	done, err := p.pool.Do(p.key, cmd)
	assert.True(t, done)
	require.Error(t, err, "the outcome stands until the BMC answers a probe")
	assert.NoError(t, p.awaitOutcome(command("another", (*Client).PowerOn)), "another command gets a try of its own")
}

func TestRefusedCredentialsAreNotTriedAgainUntilTheSecretChanges(t *testing.T) {
	p := newPoolFixture(t, fakebmc.Status(http.StatusUnauthorized))
	p.awaitObservation()
	cmd := command("on", (*Client).PowerOn)
	requireReason(t, p.awaitOutcome(cmd), infrav1.RedfishConnectionFailedReason)
	assert.Equal(t, 2, p.logins(), "by Basic authentication, and for a session")

	p.SetFault(nil)
	p.revision = "edited"
	assert.Nil(t, p.awaitObservation().Err)
	assert.NoError(t, p.awaitOutcome(cmd))
}

func TestAKubernetesOutageNeedsNoOperator(t *testing.T) {
	down := interceptor.NewClient(nil, interceptor.Funcs{
		Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
			return errors.New("etcd is down")
		},
	})
	for name, tc := range map[string]struct {
		secrets       client.Reader
		needsOperator bool
	}{
		"the Secret is gone":        {accesstest.Secrets(), true},
		"the Secret cannot be read": {down, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPoolFixture(t, nil)
			p.pool.secrets = tc.secrets
			failure := p.awaitObservation().Err
			requireReason(t, failure, infrav1.MissingCredentialsReason)
			assert.Equal(t, tc.needsOperator, failure.NeedsOperator())
		})
	}
}

func TestANewTargetDoesNotWaitForAHungProbe(t *testing.T) {
	p := newPoolFixture(t, fakebmc.Hang)
	assert.Nil(t, p.observe())
	p.await(func() bool { return len(p.Requests()) == 1 })
	p.SetFault(nil)
	p.revision = "edited"
	assert.Nil(t, p.awaitObservation().Err)
}

func TestAReplacedCommandCannotUndoItsSuccessor(t *testing.T) {
	release := make(chan struct{})
	p := newPoolFixture(t, holdWrites(release))
	p.awaitObservation()
	answer := make(chan error, 1)
	_, _ = p.pool.Do(p.key, command("on", func(c *Client, ctx context.Context) error {
		answer <- c.PowerOn(ctx)
		return nil
	}))
	p.await(func() bool { return len(p.Writes()) == 1 })

	off := command("off", (*Client).ForceOff)
	_, _ = p.pool.Do(p.key, off)
	close(release)
	require.NoError(t, <-answer, "the write that was on its way is seen through")
	require.NoError(t, p.awaitOutcome(off))
	assert.Equal(t, []string{"On", "ForceOff"}, p.Resets())
}

func TestAWriteInFlightHoldsUpOnlyItsOwnBMC(t *testing.T) {
	release := make(chan struct{})
	p := newPoolFixture(t, holdWrites(release))
	p.awaitObservation()
	cmd := command("on", (*Client).PowerOn)
	_, _ = p.pool.Do(p.key, cmd)
	p.await(func() bool { return len(p.Writes()) == 1 })

	briefly, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := p.pool.writes.Acquire(briefly, p.listener.URL)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	done, err := p.pool.writes.Acquire(t.Context(), "https://127.0.0.1:1")
	require.NoError(t, err)
	done()

	close(release)
	require.NoError(t, p.awaitOutcome(cmd))
	done, err = p.pool.writes.Acquire(t.Context(), p.listener.URL)
	require.NoError(t, err, "the write has released its slot")
	done()
}

func TestProbeDelay(t *testing.T) {
	for name, tc := range map[string]struct {
		err      *Error
		failures int
		want     time.Duration
	}{
		"healthy, with jitter": {nil, 0, 90 * time.Second},
		"unreachable":          {&Error{Reason: infrav1.BMCUnreachableReason}, 9, 15 * time.Second},
		"refused credentials":  {&Error{Reason: infrav1.RedfishConnectionFailedReason, errorResponse: errorResponse{status: http.StatusUnauthorized}}, 1, 6 * time.Minute},
		"not authorized":       {&Error{Reason: infrav1.CredentialsNotAuthorizedReason}, 1, 5 * time.Minute},
		"TLS conflict":         {&Error{Reason: infrav1.InsecureCABundleConflictReason}, 1, 5 * time.Minute},
		"lasting busy":         {&Error{Reason: infrav1.RedfishQueryFailedReason, errorResponse: errorResponse{busy: true}}, 500, 15 * time.Second},
		"first other fault":    {&Error{Reason: infrav1.RedfishQueryFailedReason}, 1, 5 * time.Second},
		"third other fault":    {&Error{Reason: infrav1.MissingCredentialsReason}, 3, 20 * time.Second},
		"lasting other fault":  {&Error{Reason: infrav1.RedfishQueryFailedReason}, 500, 30 * time.Minute},
	} {
		w := worker{interval: 100 * time.Second, jitter: maxJitter, observation: &Observation{Err: tc.err}, failures: tc.failures}
		assert.Equal(t, tc.want, w.probeDelay(), name)
	}
}
