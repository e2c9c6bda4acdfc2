package host_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/host"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

func TestASettledHostIsProbedButNotWritten(t *testing.T) {
	for _, at := range everyStage {
		withOneHost(t, string(at), at, func(t *testing.T, b *oneHost) {
			want := pollInterval
			if at == inspecting || at == deploying {
				want = 10 * time.Second
			}
			assert.Equal(t, want, b.pool.watched["h"].interval)
			assert.Equal(t, at == available || at == ready, b.pool.watched["h"].target.Settled, "whether a first probe may wait its turn")

			// This passes the host through JSON, as storage does.
			require.NoError(t, b.api.Client(user).Patch(b.ctx, b.h().DeepCopy(), client.MergeFrom(b.h())))
			seen := b.pool.watched["h"].seen
			time.Sleep(time.Minute + time.Millisecond)
			b.restart()
			b.settle()
			assert.Empty(t, b.writes, "after a restart")

			b.probe(seen)
			b.settle()
			assert.Empty(t, b.writes, "after a probe that found nothing new")
		})
	}
}

func TestARunNeverSlowsTheProbesDown(t *testing.T) {
	withOneHost(t, "", deploying, func(t *testing.T, b *oneHost) {
		config := host.Config{BMCs: b.pool, Hosts: patcher.New(b.hosts.GetClient()), PollInterval: time.Second}
		require.NoError(t, host.Setup(b.ctx, b.hosts, config))
		b.settle()
		assert.Equal(t, time.Second, b.pool.watched["h"].interval)
	})
}

func TestANewConnectionIsProbedAnew(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		secret := func(name string) *corev1.Secret {
			return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}}
		}
		connection := func(change func(*infrav1.RedfishConnection)) {
			edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { change(&h.Spec.RedfishConnection) })
		}
		connection(func(c *infrav1.RedfishConnection) { c.CABundleSecretRef = "ca" })
		b.settle()
		for name, tc := range map[string]struct {
			change   func()
			newProbe bool
		}{
			"address":        {func() { connection(func(c *infrav1.RedfishConnection) { c.Address += "2" }) }, true},
			"credentials":    {func() { b.create(secret(b.h().Spec.RedfishConnection.CredentialsSecretRef)) }, true},
			"CA":             {func() { b.create(secret("ca")) }, true},
			"another Secret": {func() { b.create(secret("other")) }, false},
			"a claim":        {func() { b.claim("m") }, false},
		} {
			before := b.pool.watched["h"].target
			tc.change()
			b.settle()
			assert.Equal(t, tc.newProbe, before != b.pool.watched["h"].target, name)
		}
	})
}

func TestEachChangeOfStateIsAnEvent(t *testing.T) {
	withOneHost(t, "", runFailure, func(t *testing.T, b *oneHost) {
		b.release()
		b.settle()
		long := fault(infrav1.RedfishQueryFailedReason)
		long.Err.Message = strings.Repeat("é", 2000)
		b.probe(long)
		b.settle()

		var told []string
		for _, e := range b.hosts.Events {
			assert.LessOrEqual(t, len(e.Note), 1024, "the API server refuses a longer note")
			told = append(told, e.Type+" "+e.Reason+" "+strings.TrimRight(e.Note, "é"))
		}
		assert.Equal(t, []string{
			"Normal BMCConnected New -> Available",
			"Normal Claimed Available -> InUse",
			"Normal InspectionStarted InUse -> Inspecting",
			"Normal DeploymentStarted Inspecting -> Deploying",
			"Warning DeploymentFailed Deploying -> Error: inspector reported deploy failure: bad digest",
			"Normal Released Error -> Available",
			"Warning BMCFailed Available -> Error: ",
		}, told)
	})
}

func TestAPausedHostIsLeftAloneAndLosesNothing(t *testing.T) {
	withOneHost(t, "running", deploying, func(t *testing.T, b *oneHost) {
		edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) {
			h.Annotations, h.Finalizers = map[string]string{pausedKey: "", infrav1.BootNonceAnnotation: "mine"}, nil
		})
		b.call(wire.RouteProvisioned, "")
		time.Sleep(24 * time.Hour)
		b.settle()
		assert.Empty(t, b.writes)
		assert.Empty(t, b.pool.watched)

		b.annotate("h", pausedKey, "")
		b.settle()
		assert.Equal(t, ready, stageOf(b.h()))
	})
	withOneHost(t, "deleted", available, func(t *testing.T, b *oneHost) {
		b.annotate("h", pausedKey, "true")
		b.delete(b.h())
		b.settle()
		require.NotNil(t, b.h())

		b.annotate("h", pausedKey, "")
		b.settle()
		assert.Nil(t, b.h())
	})
}

func TestOnlyItsOwnAnnotationPausesAHost(t *testing.T) {
	withOneHost(t, "", deploying, func(t *testing.T, b *oneHost) {
		paused, member := map[string]string{pausedKey: "true"}, map[string]string{clusterv1.ClusterNameLabel: "c"}
		b.create(&clusterv1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "c", Annotations: paused}, Spec: clusterv1.ClusterSpec{Paused: new(true)},
		})
		edit(b.testEnv, b.machine("m"), func(m *infrav1.Beskar7Machine) { m.Annotations, m.Labels = paused, member })
		edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Labels = member })
		b.call(wire.RouteProvisioned, "")
		b.settle()
		assert.Equal(t, ready, stageOf(b.h()))
	})
}

func TestDeletionLeavesTheServerAsItIs(t *testing.T) {
	for at, want := range map[stage]string{available: "", ready: "Warning DeletingClaimedHost"} {
		withOneHost(t, string(at), at, func(t *testing.T, b *oneHost) {
			assert.Equal(t, []string{"physicalhost.infrastructure.cluster.x-k8s.io"}, b.h().Finalizers)
			edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Finalizers = append(h.Finalizers, "another") })
			b.hosts.Events = nil
			b.delete(b.h())
			b.settle()

			assert.Equal(t, []string{"another"}, b.h().Finalizers)
			assert.Equal(t, []string{"patch PhysicalHost"}, b.writes)
			assert.Empty(t, b.pool.watched)
			told := ""
			for _, e := range b.hosts.Events {
				told += e.Type + " " + e.Reason
			}
			assert.Equal(t, want, told)
		})
	}
	withOneHost(t, "gone unseen", available, func(t *testing.T, b *oneHost) {
		edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Finalizers = nil })
		b.delete(b.h())
		b.settle()
		assert.Empty(t, b.pool.watched)
	})
}

func TestAHostStaysClaimedWhenItsMachineIsGone(t *testing.T) {
	withOneHost(t, "", ready, func(t *testing.T, b *oneHost) {
		b.delete(b.machine("m"))
		b.settle()
		assert.Equal(t, []string{"status " + hostKind}, b.writes)
		assert.Equal(t, ready, stageOf(b.h()))
		assert.Contains(t, conditions.GetMessage(b.h(), infrav1.HostAvailableCondition), "machine m that no longer exists")
	})
}

func TestAdoption(t *testing.T) {
	for name, tc := range map[string]struct {
		change  func(*oneHost)
		adopted bool
	}{
		"no probe yet": {func(*oneHost) {}, true},
		"no Secret can be read": {func(b *oneHost) {
			b.annotate("h", requestKey, "inspect")
			b.refuse = func(r memory.Request) bool { return r.Kind == "Secret" }
		}, true},
		"the machine is paused": {func(b *oneHost) {
			edit(b.testEnv, b.machine("m"), func(m *infrav1.Beskar7Machine) { m.Annotations = map[string]string{pausedKey: ""} })
		}, true},
		"the provider ID names another host": {func(b *oneHost) {
			edit(b.testEnv, b.machine("m"), func(m *infrav1.Beskar7Machine) { m.Spec.ProviderID += "2" })
		}, false},
		"the consumer is of another kind": {func(b *oneHost) {
			edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Spec.ConsumerRef.Kind = "Machine" })
		}, false},
		"the cache holds an earlier machine of the name": {func(b *oneHost) {
			b.api.Lag(machineKind)
			b.delete(b.machine("m"))
			b.create(newMachine("m"))
		}, false},
	} {
		withOneHost(t, name, brandNew, func(t *testing.T, b *oneHost) {
			m := newMachine("m")
			m.Spec.ProviderID = "b7://ns/h"
			edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { fixture.Claim(h, m) })
			b.create(m)
			tc.change(b)
			require.Equal(t, b.refuse == nil, b.pass() == nil)

			if tc.adopted {
				assert.Equal(t, ready, stageOf(b.h()))
				assert.Equal(t, []memory.Event{{Object: "h", Type: "Normal", Reason: "AdoptedProvisionedClaim", Note: "New -> Ready"}}, b.hosts.Events)
			} else {
				assert.Equal(t, brandNew, stageOf(b.h()))
			}
		})
	}
}

// A machine notes a host before it claims it. Here the cache shows an old note,
// which happens to name the host that the machine would now choose.
func TestAnOldNoteOnAMachineGivesItNoSecondHost(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		note := func(host string) {
			edit(b.testEnv, b.machine("m"), func(m *infrav1.Beskar7Machine) { m.Annotations[infrav1.ClaimedHostAnnotation] = host })
		}
		b.addCluster()
		b.create(newMachine("m"))
		b.api.Admit = func(r memory.Request) memory.Fate {
			if r.Kind == hostKind && r.Writes() {
				return memory.Refused
			}
			return memory.Served
		}
		require.ErrorIs(t, b.reconcile(b.machines, "m"), memory.ErrOutage)
		b.api.Admit = nil

		b.api.Lag(hostKind)
		b.api.Lag(machineKind)
		note("other")
		other := newHost("other")
		fixture.Claim(other, b.machine("m"))
		b.create(other)

		require.NoError(t, b.reconcile(b.machines, "m"))
		assert.Nil(t, b.h().Spec.ConsumerRef)
	})
}

func TestAPassSparesTheAPIServer(t *testing.T) {
	withOneHost(t, "a token Secret that has not changed is read only for a signal", inspecting, func(t *testing.T, b *oneHost) {
		b.refuse = func(r memory.Request) bool { return r.Kind == "Secret" }
		require.NoError(t, b.pass())
		b.request(infrav1.RequestTimeout)
		assert.ErrorIs(t, b.pass(), memory.ErrOutage)
	})
	withOneHost(t, "the mirror of a booting host goes with its next state", inUse, func(t *testing.T, b *oneHost) {
		require.NoError(t, b.tokens().Consume(b.ctx, b.credentials(), "server", nil, time.Now()))
		b.settle()
		assert.Empty(t, b.writes)
		b.request(infrav1.RequestInspect)
		b.settle()
		assert.NotNil(t, b.h().Status.Bootstrap.BootNonceConsumedAt)
	})
}
