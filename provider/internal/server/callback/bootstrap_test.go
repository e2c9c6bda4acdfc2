package callback_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/server/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestOnlyADeployingHostGetsBootstrapData(t *testing.T) {
	s := newServer(t)
	for _, state := range []infrav1.HostState{
		infrav1.StateNone, infrav1.StateAvailable, infrav1.StateInUse, infrav1.StateInspecting, infrav1.StateReady, infrav1.StateError,
	} {
		s.SetState(state)
		assert.Equal(t, http.StatusNotFound, s.call(wire.RouteBootstrap, "").Code, state)
	}
	s.SetState(infrav1.StateDeploying)
	w := s.call(wire.RouteBootstrap, "")
	assert.Equal(t, fixture.BootstrapData, w.Body.String())
	assert.Subset(t, w.Header(), http.Header{
		"Content-Type": {"application/octet-stream"}, "Cache-Control": {"no-store"}, "Pragma": {"no-cache"},
	})
}

func TestWhatKeepsBootstrapDataFromADeployingHost(t *testing.T) {
	for want, cases := range map[int]map[string]func(*server){
		http.StatusNotFound: {
			"provisioned is pending": func(s *server) { s.call(wire.RouteProvisioned, "") },
			"a failure is pending":   func(s *server) { s.call(wire.RouteProvisionFailed, "") },
			"machine failed":         func(s *server) { s.EditStatus(s.Machine, func() { s.Machine.Status.Phase = infrav1.PhaseFailed }) },
			"machine gone":           func(s *server) { s.Delete(s.Machine) },
			"machine being deleted": func(s *server) {
				s.Edit(s.Machine, func() { s.Machine.Finalizers = []string{infrav1.Beskar7MachineFinalizer} })
				s.Delete(s.Machine)
			},
			"machine provisioned": func(s *server) { s.Edit(s.Machine, func() { s.Machine.Spec.ProviderID = "b7://ns/h" }) },
			"no owner":            func(s *server) { s.Edit(s.Machine, func() { s.Machine.OwnerReferences = nil }) },
			"owner gone":          func(s *server) { s.Delete(s.Owner) },
			"no Secret named":     func(s *server) { s.Edit(s.Owner, func() { s.Owner.Spec.Bootstrap.DataSecretName = nil }) },
			"Secret gone":         func(s *server) { s.Delete(s.Data) },
			"no value":            func(s *server) { s.Edit(s.Data, func() { s.Data.Data = nil }) },
			"an empty value":      func(s *server) { s.Edit(s.Data, func() { s.Data.Data["value"] = nil }) },
			"not Ignition":        func(s *server) { s.Edit(s.Data, func() { s.Data.Data["format"] = []byte("ignition") }) },
		},
		http.StatusInternalServerError: {
			"too large": func(s *server) {
				s.Edit(s.Data, func() { s.Data.Data["value"] = make([]byte, wire.MaxBootstrapSize+1) })
			},
		},
		http.StatusServiceUnavailable: {
			"machine unreadable": func(s *server) { s.config.Client = fixture.Unreadable[*infrav1.Beskar7Machine](s.Client) },
			"owner unreadable":   func(s *server) { s.config.Client = fixture.Unreadable[*clusterv1.Machine](s.Client) },
		},
	} {
		for name, spoil := range cases {
			s := newServer(t)
			s.config.Hold = time.Hour // None of these is worth waiting for.
			s.SetState(infrav1.StateDeploying)
			spoil(s)
			assert.Equal(t, want, s.call(wire.RouteBootstrap, "").Code, name)
		}
	}
}

// holdAnd makes requests wait for an hour, and runs change at the worst moment:
// after the server has read the host, and before it starts to wait.
func (s *server) holdAnd(change func()) {
	s.config.Hold = time.Hour
	s.beforeReads(func(_ context.Context, obj client.Object) {
		if _, ok := obj.(*infrav1.Beskar7Machine); ok && change != nil {
			change()
			change = nil
		}
	})
}

func TestAHeldRequestIsWokenByItsHost(t *testing.T) {
	for want, change := range map[int]func(*server){
		http.StatusOK:           func(s *server) { s.SetState(infrav1.StateDeploying) },
		http.StatusNotFound:     func(s *server) { s.SetState(infrav1.StateError) },
		http.StatusUnauthorized: (*server).Release,
	} {
		s := newServer(t)
		s.holdAnd(func() {
			change(s)
			s.config.Changes.OnUpdate(nil, s.Host)
		})
		assert.Equal(t, want, s.call(wire.RouteBootstrap, "").Code)
	}
}

func TestDeletingTheHostEndsAHold(t *testing.T) {
	s := newServer(t)
	s.holdAnd(func() {
		s.Delete(s.Host)
		s.config.Changes.OnDelete(s.Host)
	})
	assert.Equal(t, http.StatusUnauthorized, s.call(wire.RouteBootstrap, "").Code)
}

func TestShutdownEndsAHold(t *testing.T) {
	s := newServer(t)
	ctx, shutDown := context.WithCancel(t.Context())
	s.config.Changes = callback.NewChanges(ctx)
	s.holdAnd(shutDown)
	assert.Equal(t, http.StatusNotFound, s.call(wire.RouteBootstrap, "").Code)
}

func TestAHeldRequestReadsNothingUntilThereIsNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.config.Hold = time.Hour
		var reads atomic.Int32
		s.beforeReads(func(context.Context, client.Object) { reads.Add(1) })
		become := func(state infrav1.HostState) {
			s.SetState(state)
			s.config.Changes.OnUpdate(nil, s.Host)
			synctest.Wait()
		}
		become(infrav1.StateInUse)
		status := make(chan int)
		go func() { status <- s.call(wire.RouteBootstrap, "").Code }()
		synctest.Wait()
		become(infrav1.StateInspecting)
		assert.EqualValues(t, 2, reads.Load(), "the host and its token, to authenticate")

		become(infrav1.StateDeploying)
		assert.Equal(t, http.StatusOK, <-status)
	})
}
