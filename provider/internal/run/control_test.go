package run_test

import (
	"context"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/accesstest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// start runs Store.Start against a fake BMC, as a controller's command would.
func start(t *testing.T, f *fixture.Run, bmc *fakebmc.BMC, r *run.Run) error {
	t.Helper()
	server := httptest.NewServer(bmc)
	defer server.Close()
	login := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "login", Annotations: map[string]string{
			infrav1.BMCAddressesAnnotation: "127.0.0.1", infrav1.BMCInsecureTransportAnnotation: "true",
		}},
		Data: map[string][]byte{"username": []byte("root"), "password": []byte("calvin")},
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	pool, key := redfish.NewPool(accesstest.Secrets(login), redfish.Proxy{}, logr.Discard()), client.ObjectKeyFromObject(r.Host)
	command := redfish.Command{
		ID: "start", Finished: stop,
		Guard:   func(context.Context, *redfish.Client, bool) error { return nil },
		Allowed: func(context.Context) error { return nil },
		Run: func(ctx context.Context, server *redfish.Client) error {
			return f.Store().Start(ctx, server, fixture.Timeouts, func(context.Context) (*run.Run, error) { return r, nil })
		},
	}
	_, _ = pool.Do(key, command) // This only queues it.
	pool.Observe(key, redfish.Target{Connection: infrav1.RedfishConnection{Address: server.URL, CredentialsSecretRef: login.Name}}, time.Hour, func() {})
	require.NoError(t, pool.Start(ctx))
	done, err := pool.Do(key, command)
	require.True(t, done)
	return err
}

func TestAFreeHostCanMakeARunWithNoMachine(t *testing.T) {
	ctx, f := t.Context(), fixture.NewRun(t, fixture.FakeClient(), "ns")
	store, bmc := f.Store(), fakebmc.New(fakebmc.Config{Username: "root", Password: "calvin"})
	job := ownership.NewJob(f.Host, identity.Identity{}, infrav1.CleaningOSDisk, "")
	f.Edit(f.Host, func() { ownership.StoreJob(f.Host, job) })
	own, machinesToken := &run.Run{Purpose: run.Erase, Host: f.Host}, f.Credentials().Token()
	require.ErrorContains(t, start(t, f, bmc, own), "does not allow this run")
	assert.Empty(t, bmc.Boots(), "the host is claimed")

	f.Release()
	action, _ := own.Next(fixture.Timeouts, time.Now())
	assert.Equal(t, run.Start, action)
	for range 2 {
		require.NoError(t, start(t, f, bmc, own))
	}
	assert.Len(t, bmc.Boots(), 1)

	opened, err := store.Open(ctx, f.Host)
	require.NoError(t, err)
	assert.Same(t, run.Erase, opened.Purpose)
	require.ErrorIs(t, opened.Credentials.CheckBearer(machinesToken, time.Now()), token.ErrWrong)
	require.NoError(t, store.Admit(ctx, opened, wire.RouteBoot))
	require.ErrorIs(t, store.Admit(ctx, opened, wire.RouteBootstrap), run.ErrOtherPurpose)

	job.StartedAt = new(metav1.Now())
	f.Edit(f.Host, func() { ownership.StoreJob(f.Host, job) })
	for after, want := range map[time.Duration]run.Action{0: run.Monitor, fixture.Timeouts.Cleaning: run.TimeOut} {
		action, _ = opened.Next(fixture.Timeouts, time.Now().Add(after))
		assert.Equal(t, want, action)
	}
	assert.Nil(t, opened.Check())

	require.NoError(t, store.SendSuccess(ctx, opened))
	received, err := store.Receive(ctx, opened)
	require.NoError(t, err)
	assert.True(t, received.Provisioned)
	ownership.StoreJob(f.Host, ownership.NewJob(f.Host, identity.Identity{}, infrav1.CleaningOSDisk, "again"))
	assert.ErrorIs(t, opened.Credentials.CheckBearer(opened.Credentials.Token(), time.Now()), token.ErrOtherClaim, "a token is for one job")
}

func TestCredentialsOfAnUnknownPurposeOpenNoRun(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	f.Release()
	ownership.StoreJob(f.Host, &ownership.Job{ID: "id", Mode: "unknown"})
	_, err := f.Store().Issue(t.Context(), f.Host, "unknown", nil, fixture.Timeouts, time.Now())
	require.NoError(t, err)
	_, err = f.Store().Open(t.Context(), f.Host)
	assert.ErrorIs(t, err, run.ErrOtherPurpose)
}
