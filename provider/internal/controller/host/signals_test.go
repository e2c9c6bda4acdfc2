package host_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

func TestARequestOutOfPlaceIsRemovedWithoutEffect(t *testing.T) {
	all := []string{"inspect", "inspect-complete", "timeout", "reboot", ""}
	for at, values := range map[stage][]string{
		inUse: all[1:], inspecting: {"inspect", "reboot"}, deploying: all, ready: all, bmcError: all, runFailure: all,
	} {
		withOneHost(t, string(at), at, func(t *testing.T, b *oneHost) {
			before := b.h().Status
			for _, value := range values {
				time.Sleep(time.Second) // A clock that was started again would show.
				b.request(value)
				require.NoError(t, b.pass())
				assert.Equal(t, before.State, b.h().Status.State, value)
				assert.NotContains(t, b.writes, "status PhysicalHost", value)
				assert.Empty(t, b.annotations(), value)
			}
		})
	}
}

func TestAReportIsStoredBeforeItsCarriersAreRemoved(t *testing.T) {
	withOneHost(t, "", inspecting, func(t *testing.T, b *oneHost) {
		b.annotate("h", "rack", "7")
		b.call(wire.RouteInspection, `{"model":"R1"}`)
		require.NoError(t, b.pass())

		assert.Equal(t, []string{"status PhysicalHost", "delete ConfigMap", "patch PhysicalHost"}, b.writes[:3])
		assert.Equal(t, "R1", modelOf(b.h()))
		assert.Equal(t, inspecting, stageOf(b.h()), "the machine has yet to judge it")
		assert.Equal(t, infrav1.InspectionPhaseComplete, b.h().Status.InspectionPhase)
		assert.Equal(t, "True/HostInspected", condition(b.h(), infrav1.HostInspectedCondition))
		assert.Nil(t, b.configMap("h"))
		assert.Equal(t, map[string]string{"rack": "7"}, b.annotations())
	})
}

func TestAReportThatOvertakesTheCleanUpOfTheLastIsKept(t *testing.T) {
	withOneHost(t, "", inspecting, func(t *testing.T, b *oneHost) {
		b.call(wire.RouteInspection, `{"model":"R1"}`)
		b.refuse = func(r memory.Request) bool {
			if r.Verb == "delete" {
				b.refuse = nil
				b.call(wire.RouteInspection, `{"model":"R2"}`)
			}
			return false
		}
		b.settle()
		assert.Equal(t, "R2", modelOf(b.h()))
	})
}

func TestASignalThatCannotBeCheckedWaits(t *testing.T) {
	for _, kind := range []string{"Secret", "ConfigMap"} {
		withOneHost(t, kind, inspecting, func(t *testing.T, b *oneHost) {
			b.call(wire.RouteInspection, `{"model":"R1"}`)
			pending := b.annotations()
			b.refuse = func(r memory.Request) bool { return r.Kind == kind }
			b.probe(fault(infrav1.BMCUnreachableReason))

			require.ErrorIs(t, b.pass(), memory.ErrOutage, "nothing else would bring another pass")
			assert.Equal(t, pending, b.annotations())
			assert.Empty(t, modelOf(b.h()))
			assert.Equal(t, "False/BMCUnreachable", condition(b.h(), infrav1.RedfishConnectionReadyCondition), "the rest goes on")

			b.refuse = nil
			b.settle()
			assert.Equal(t, "R1", modelOf(b.h()))
		})
	}
}

func TestASignalCountsByTheSecretAsItIsNow(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*oneHost)
		want   stage
	}{
		"expired": {func(*oneHost) { time.Sleep(24 * time.Hour) }, inspecting},
		"deleted": {func(b *oneHost) { b.delete(b.secret("h")) }, inUse},
		"another host's": {func(b *oneHost) {
			edit(b.testEnv, b.secret("h"), func(s *corev1.Secret) { s.OwnerReferences[0].UID = "other" })
		}, inUse},
		"another token": {func(b *oneHost) {
			edit(b.testEnv, b.secret("h"), func(s *corev1.Secret) { s.Data["plaintext-token"] = []byte("other") })
		}, inUse},
	} {
		withOneHost(t, name, inUse, func(t *testing.T, b *oneHost) {
			b.request(infrav1.RequestInspect)
			b.api.Lag("Secret")
			tc.change(b)
			b.settle()
			assert.Equal(t, tc.want, stageOf(b.h()))
			assert.Empty(t, b.annotations())
		})
	}
	withOneHost(t, "not in the cache yet", available, func(t *testing.T, b *oneHost) {
		b.api.Lag("Secret")
		b.claim("m")
		b.settle()
		b.request(infrav1.RequestInspect)
		b.settle()
		assert.Equal(t, inspecting, stageOf(b.h()))
	})
}

func TestOnlyTheRightWordSaysProvisioned(t *testing.T) {
	withOneHost(t, "", deploying, func(t *testing.T, b *oneHost) {
		edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { b.credentials().Sign(h, provisionedKey, "false", nil) })
		b.settle()
		assert.Equal(t, deploying, stageOf(b.h()))
		assert.Empty(t, b.annotations())
	})
}

func TestAFailureAfterSuccessIsIgnored(t *testing.T) {
	withOneHost(t, "", ready, func(t *testing.T, b *oneHost) {
		b.call(wire.RouteProvisionFailed, "{}")
		b.settle()
		assert.Equal(t, []string{"patch PhysicalHost"}, b.writes)
		assert.Empty(t, b.annotations())
	})
}

func TestAHeldOutcomeIsDroppedWithItsRun(t *testing.T) {
	withOneHost(t, "", inspecting, func(t *testing.T, b *oneHost) {
		b.call(wire.RouteInspection, "{}")
		b.call(wire.RouteProvisioned, "")
		b.settle()
		require.Contains(t, b.h().Annotations, provisionedKey)

		b.request(infrav1.RequestTimeout)
		b.settle()
		assert.Equal(t, "Inspection timed out", b.h().Status.ErrorMessage)
		assert.Empty(t, b.annotations())
	})
}

func TestAnOutcomeFromBeforeTheReportIsDroppedEvenIfBothWait(t *testing.T) {
	for name, tc := range map[string]struct {
		calls []wire.Route
		want  stage
	}{
		"success first": {[]wire.Route{wire.RouteProvisioned, wire.RouteInspection}, deploying},
		"failure first": {[]wire.Route{wire.RouteProvisionFailed, wire.RouteInspection}, deploying},
		"between two":   {[]wire.Route{wire.RouteInspection, wire.RouteProvisioned, wire.RouteInspection}, ready},
	} {
		withOneHost(t, name, inspecting, func(t *testing.T, b *oneHost) {
			for i, route := range tc.calls {
				b.call(route, fmt.Sprintf(`{"model":"R%d"}`, i))
			}
			b.settle()
			b.request(infrav1.RequestInspectComplete)
			b.settle()
			assert.Equal(t, tc.want, stageOf(b.h()))
		})
	}
}

// The API server would refuse every status that held it.
func TestASignedReportWithNoTimeGetsOne(t *testing.T) {
	withOneHost(t, "", inspecting, func(t *testing.T, b *oneHost) {
		report := `{"model":"R1"}`
		configMap := &corev1.ConfigMap{
			ObjectMeta: token.OwnedMeta(b.h(), infrav1.InspectionResultSuffix),
			Data:       map[string]string{infrav1.InspectionResultKey: report},
		}
		b.create(configMap)
		edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { b.credentials().Sign(h, reportKey, configMap.Name, []byte(report)) })
		b.settle()
		require.Equal(t, "R1", modelOf(b.h()))
		assert.WithinDuration(t, time.Now(), b.h().Status.InspectionReport.Timestamp.Time, time.Second)
	})
}

func TestUnsignedAnnotations(t *testing.T) {
	for _, at := range []stage{available, inUse} {
		withOneHost(t, string(at), at, func(t *testing.T, b *oneHost) {
			b.annotate("h", infrav1.BootstrapTokenAnnotation, "mine")
			b.annotate("h", infrav1.BootNonceAnnotation, "mine")
			b.annotate("h", requestKey+infrav1.BindingSuffix, "without its request")
			b.settle()
			assert.Equal(t, []string{"patch PhysicalHost"}, b.writes, "they are removed unread")
			assert.Empty(t, b.annotations())

			for _, url := range []string{baseURL + "/first", baseURL + "/second"} {
				b.annotate("h", infrav1.BootstrapURLAnnotation, url)
				b.settle()
				require.NotNil(t, b.h().Status.Bootstrap)
				assert.Equal(t, url, b.h().Status.Bootstrap.URL)
				assert.Empty(t, b.annotations())
			}
		})
	}
}

func TestTheStatusMirrorsTheSecretAndRevealsNothing(t *testing.T) {
	hash := func(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }
	withOneHost(t, "own", inspecting, func(t *testing.T, b *oneHost) {
		credentials := b.credentials()
		time.Sleep(time.Minute)
		require.NoError(t, b.tokens().Consume(b.ctx, credentials, "server", nil, time.Now()))
		b.settle()

		mirror := b.h().Status.Bootstrap
		assert.Equal(t, hash(credentials.Token()), mirror.TokenHash)
		assert.Equal(t, hash(credentials.Nonce()), mirror.BootNonceHash)
		for key, mirrored := range map[string]time.Time{
			"token-issued-at": mirror.IssuedAt.Time, "token-expires-at": mirror.ExpiresAt.Time,
			"boot-nonce-expires-at": mirror.BootNonceExpiresAt.Time, "boot-nonce-consumed-at": mirror.BootNonceConsumedAt.Time,
		} {
			assert.Equal(t, b.secretValue("h", key), mirrored.UTC().Format(time.RFC3339), key)
		}
		stored, err := json.Marshal(b.h())
		require.NoError(t, err)
		assert.NotContains(t, string(stored), credentials.Token())
		assert.NotContains(t, string(stored), credentials.Nonce())

		b.release()
		b.delete(b.secret("h"))
		b.settle()
		assert.Equal(t, mirror, b.h().Status.Bootstrap, "it outlasts the claim and the Secret")
	})
	withOneHost(t, "foreign", available, func(t *testing.T, b *oneHost) {
		b.claim("m")
		edit(b.testEnv, b.secret("h"), func(s *corev1.Secret) { s.OwnerReferences = nil })
		b.settle()
		assert.Nil(t, b.h().Status.Bootstrap)
	})
}

func TestTheTokenIsCutOnceTheHostIsReady(t *testing.T) {
	left := func(b *oneHost) time.Duration { return time.Until(b.credentials().Mirror().ExpiresAt.Time) }
	withOneHost(t, "once", deploying, func(t *testing.T, b *oneHost) {
		assert.Equal(t, time.Hour, left(b))
		b.call(wire.RouteProvisioned, "")
		b.settle()
		assert.Equal(t, 5*time.Minute, left(b))
		assert.Equal(t, 5*time.Minute, time.Until(b.h().Status.Bootstrap.ExpiresAt.Time))

		time.Sleep(time.Minute)
		b.settle()
		assert.Equal(t, 4*time.Minute, left(b))
	})
	withOneHost(t, "later, if the Secret cannot be written", deploying, func(t *testing.T, b *oneHost) {
		b.call(wire.RouteProvisioned, "")
		b.refuse = func(r memory.Request) bool { return r.Kind == "Secret" && r.Writes() }
		require.ErrorIs(t, b.pass(), memory.ErrOutage)
		assert.Equal(t, ready, stageOf(b.h()), "its machine would time out otherwise")

		b.refuse = nil
		b.settle()
		assert.Equal(t, 5*time.Minute, left(b))
	})
	withOneHost(t, "but not that of the next claim", ready, func(t *testing.T, b *oneHost) {
		// A standby takes over with a cache that still shows the last claim.
		b.api.Lag(hostKind)
		b.release()
		b.claim("next")
		b.restart()
		require.NoError(t, b.pass())
		assert.Equal(t, time.Hour, left(b))
	})
}
