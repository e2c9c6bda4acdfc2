package machine

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func (g *harness) tokenSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: token.OwnedMeta(g.Host, token.SecretSuffix)}
}

// fetchScript does what the boot route does.
func (g *harness) fetchScript() {
	g.t.Helper()
	require.NoError(g.t, g.r.runs.Consume(g.t.Context(), g.Credentials(), "server", g.Open().Settings(), time.Now()))
}

// countsAgainstHost reports whether the machine's release would count its run against the host.
func (g *harness) countsAgainstHost() bool {
	host := g.Host.DeepCopy()
	(&pass{machine: g.Machine, status: &g.Machine.Status}).recordRun(host)
	return host.Annotations[infrav1.LastRunFailedAnnotation] != ""
}

func TestALostTokenFailsTheMachineAtOnce(t *testing.T) {
	for name, lose := range map[string]func(*harness){
		"deleted": func(g *harness) { g.Delete(g.tokenSecret()) },
		"replaced by a foreign Secret": func(g *harness) {
			secret := g.tokenSecret()
			g.Edit(secret, func() { secret.OwnerReferences = nil })
		},
		"given another token": func(g *harness) {
			secret := g.tokenSecret()
			g.Edit(secret, func() { secret.Data["plaintext-token"] = []byte("other") })
		},
	} {
		for state, reason := range map[infrav1.HostState]string{
			infrav1.StateInspecting: infrav1.InspectionFailedReason, infrav1.StateDeploying: infrav1.DeploymentFailedReason,
		} {
			t.Run(fmt.Sprint(name, " while ", state), func(t *testing.T) {
				g := newHarness(t)
				g.SetState(state)
				lose(g)
				g.pass()
				assert.Contains(t, g.expect(infrav1.PhaseFailed, reason), "h-bootstrap-token")
				assert.False(t, g.countsAgainstHost())
			})
		}
	}
}

func TestAnOutcomeThatHasLandedOutlivesTheRunsSecrets(t *testing.T) {
	for name, land := range map[string]func(*harness){
		"as a signal":   func(g *harness) { g.Annotate(infrav1.ProvisionedRequestAnnotation, infrav1.RequestProvisioned) },
		"in the status": func(g *harness) { g.SetState(infrav1.StateReady) },
	} {
		for _, secret := range []func(*harness) *corev1.Secret{(*harness).tokenSecret, func(g *harness) *corev1.Secret { return g.Data }} {
			t.Run(name, func(t *testing.T) {
				g := newHarness(t)
				g.SetState(infrav1.StateDeploying)
				g.pass()
				g.staleHosts = []client.Object{g.Host.DeepCopy()}
				land(g)
				g.Delete(secret(g))
				g.pass()
				g.expect(infrav1.PhaseProvisioning, infrav1.PhysicalHostNotReadyReason)
			})
		}
	}
}

func TestAnEditThatSlipsInAfterTheScriptFailsTheMachine(t *testing.T) {
	for name, status := range map[string]hostStatus{
		"booting": {State: infrav1.StateInspecting}, "reported": reported(wire.Report{}), "deploying": {State: infrav1.StateDeploying},
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t)
			g.fetchScript()
			g.Edit(g.Machine, func() { g.Machine.Spec.TargetDisk = "sdb" })
			g.setHost(status)
			g.pass()
			assert.Contains(t, g.expect(infrav1.PhaseFailed, infrav1.SpecChangedReason), "targetDisk")
			assert.Empty(t, g.request())
			assert.False(t, g.countsAgainstHost())
		})
	}
}

func TestTheScriptOfAnEarlierBootBindsNothing(t *testing.T) {
	g := newHarness(t)
	g.fetchScript()
	g.Edit(g.Machine, func() { g.Machine.Spec.TargetDisk = "sdb" })
	_, err := g.r.runs.Issue(t.Context(), g.Host, token.Provision, g.Machine, fixture.Timeouts, time.Now())
	require.NoError(t, err)
	g.SetState(infrav1.StateInspecting)
	g.pass()
	g.expect(infrav1.PhaseInspecting, infrav1.PhysicalHostNotReadyReason)
}

func TestTheStatusShowsTheRunBeforeTheDeploymentIsAllowed(t *testing.T) {
	g := newHarness(t)
	g.pass()
	g.setHost(reported(wire.Report{}))
	g.EditStatus(g.Host, func() {
		g.Host.Status.Bootstrap = &infrav1.BootstrapStatus{URL: wire.RouteBootstrap.URL(g.r.Scripts.API, "ns", "h")}
	})
	var writes []string
	g.r.client = interceptor.NewClient(g.Client, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			writes = append(writes, obj.GetAnnotations()[infrav1.InspectionRequestAnnotation])
			return c.Patch(ctx, obj, patch, opts...)
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, _ string, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
			writes = append(writes, string(obj.(*infrav1.Beskar7Machine).Status.Phase))
			return c.Status().Patch(ctx, obj, patch, opts...)
		},
	})
	g.pass()
	assert.Equal(t, []string{"Inspecting", infrav1.RequestInspectComplete}, writes)
}

func TestAnInspectionTimeoutSaysHowFarTheServerGot(t *testing.T) {
	issue := func(g *harness, at time.Time) {
		_, err := g.r.runs.Issue(g.t.Context(), g.Host, token.Provision, g.Machine, fixture.Timeouts, at)
		require.NoError(g.t, err)
	}
	callBack := func(g *harness) {
		g.fetchScript()
		require.NoError(g.t, g.r.runs.NoteEarlyCall(g.t.Context(), g.Credentials(), "only to wave"))
	}
	for name, tc := range map[string]struct {
		progress func(*harness)
		want     string
	}{
		"silent":                 {func(*harness) {}, "never asked for its boot script"},
		"fetched":                {(*harness).fetchScript, "fetched its boot script"},
		"fetched, and restarted": {func(g *harness) { g.fetchScript(); issue(g, time.Now()) }, "fetched its boot script"},
		"called":                 {callBack, "called back, but only to wave"},
		"in an earlier run":      {func(g *harness) { callBack(g); issue(g, time.Now().Add(time.Hour)) }, "never asked for its boot script"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, status := range []hostStatus{
				{State: infrav1.StateInspecting, InspectionTimestamp: ago(time.Hour)},
				{State: infrav1.StateError, InspectionPhase: infrav1.InspectionPhaseTimeout},
			} {
				g := newHarness(t)
				tc.progress(g)
				g.setHost(status)
				g.pass()
				assert.Contains(t, g.expect(infrav1.PhaseFailed, infrav1.InspectionTimedOutReason), tc.want)
				assert.True(t, g.countsAgainstHost())
			}
		})
	}
}

func TestOnlyAHostsOwnFailureCountsAgainstIt(t *testing.T) {
	for cause, countsAgainstHost := range map[infrav1.FailureCause]bool{
		infrav1.CauseHost: true, "": true, infrav1.CauseImage: false, infrav1.CauseBootstrapData: false, infrav1.CauseConfiguration: false,
	} {
		g := newHarness(t)
		g.setHost(hostStatus{State: infrav1.StateError, ErrorMessage: infrav1.DeployFailurePrefix + "why", FailureCause: cause})
		g.pass()
		assert.Contains(t, g.expect(infrav1.PhaseFailed, infrav1.DeploymentFailedReason), "why")
		assert.Equal(t, countsAgainstHost, g.countsAgainstHost(), cause)
	}
}

func TestUnusableBootstrapDataBootNothing(t *testing.T) {
	const secret = "join-secret"
	for want, data := range map[string]map[string]string{
		`empty key "value"`:            {"value": " \n"},
		`no key "value", only [data]`:  {"data": secret},
		"more than 1 MiB":              {"value": strings.Repeat(secret, wire.MaxBootstrapSize/len(secret)+1)},
		"format ignition":              {"value": secret, "format": "ignition"},
		"has data of format ignition,": {"value": `{"ignition": {"version": "1"}, "passwd": "` + secret + `"}`},
		"format unknown":               {"value": "cloud-config", "format": "token: " + secret},
	} {
		t.Run(want, func(t *testing.T) {
			g := newHarness(t)
			store := func(data map[string]string) {
				g.Edit(g.Data, func() {
					clear(g.Data.Data)
					for key, value := range data {
						g.Data.Data[key] = []byte(value)
					}
				})
				g.pass()
			}
			store(data)
			message := g.expect(infrav1.PhasePending, infrav1.BootstrapDataInvalidReason)
			assert.Contains(t, message, want)
			assert.NotContains(t, message, secret)
			assert.Empty(t, g.asked())

			store(map[string]string{"value": secret, "format": "cloud-config"})
			assert.Equal(t, "boot", g.asked())

			g.setHost(reported(wire.Report{}))
			store(data)
			assert.Contains(t, g.expect(infrav1.PhaseFailed, infrav1.BootstrapDataInvalidReason), want)
			assert.Empty(t, g.request())
		})
	}
}

func TestACheckedSecretIsReadAgainOnlyAfterAChange(t *testing.T) {
	g := newHarness(t)
	g.r.cache = g.Client
	p, reads := &pass{reconciler: g.r, machine: g.Machine}, 0
	check := func(state string, result error) int {
		assert.Equal(t, result, p.checkSecret(t.Context(), &p.checkedData, g.Data.Name, state, func() error { reads++; return result }))
		return reads
	}
	assert.Equal(t, []int{1, 2, 2, 3}, []int{check("a", untilChanged), check("a", nil), check("a", nil), check("b", nil)})
	g.Edit(g.Data, func() { g.Data.Data = nil })
	assert.Equal(t, 4, check("b", nil))
}

func TestAServerWithNoSafeDiskGetsNoData(t *testing.T) {
	var disks []wire.Disk
	for i := range 24 {
		disks = append(disks, wire.Disk{Name: fmt.Sprint("sd", i), SerialNumber: fmt.Sprint("S", i), Contents: "GPT: ext4"})
	}
	ours := wire.Report{Features: []string{wire.FeatureDiskChoice}, TargetDiskError: "none is left", Disks: disks}
	for name, tc := range map[string]struct {
		targetDisk        string
		report            wire.Report
		want              string
		countsAgainstHost bool
	}{
		"none is blank":      {"", ours, `(?s)none is left.*sd23 .*GPT: ext4.*rootDeviceHints: \{serialNumber: "S23"\}`, true},
		"a wrong name":       {"sdz", ours, "none is left", false},
		"a choice by chance": {"", wire.Report{Disks: disks}, "(?s)smallest of 24 disks.*targetDisk: /dev/sd23", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t)
			g.Edit(g.Machine, func() { g.Machine.Spec.TargetDisk = tc.targetDisk })
			g.setHost(reported(tc.report))
			g.pass()
			assert.Regexp(t, tc.want, g.expect(infrav1.PhaseFailed, infrav1.DeploymentFailedReason))
			assert.Less(t, len(g.eventLog()), 1024+len("Warning DeploymentFailed "))
			assert.Equal(t, tc.countsAgainstHost, g.countsAgainstHost())
			g.pass()
			assert.Empty(t, g.request())
		})
	}
}

func TestAMachineNamesItsHostFromTheClaimOn(t *testing.T) {
	g := newHarness(t)
	g.pass()
	assert.Equal(t, "h", g.Machine.Status.Host)
	g.Release()
	g.pass()
	assert.Empty(t, g.Machine.Status.Host)

	g = newHarness(t)
	disk := &wire.Disk{Name: "sdb"}
	g.setHost(hostStatus{State: infrav1.StateReady, OSDisk: disk})
	g.pass()
	g.expect(infrav1.PhaseProvisioned, clusterv1.ReadyReason)
	g.Delete(g.Host)
	g.pass()
	assert.Equal(t, "h", g.Machine.Status.Host, "its node is still there")
	assert.Equal(t, disk, g.Machine.Status.OSDisk)
}
