package runner

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

func TestTheCleanUpLeavesAlone(t *testing.T) {
	for name, arrange := range map[string]func(*fakeLab){
		"the user's machine":          func(f *fakeLab) { f.addUsersMachine("demo", "host-0") },
		"one that the user has added": func(f *fakeLab) { f.when("started", func() { f.addUsersMachine("demo", "host-0") }) },
		"a free server that was on":   func(f *fakeLab) { f.power("host-0", journal.On) },
		"a host that was in Error":    func(f *fakeLab) { f.claim("host-0", "", "Error"); f.power("host-0", journal.On) },
	} {
		simulate(t, name, func(t *testing.T, f *fakeLab) {
			arrange(f)
			requirePassed(t, f.run("expect: {host: host-0, power: On}"))
			assert.Empty(t, f.changes)
		})
	}
	simulate(t, "a host that only broke an invariant", func(t *testing.T, f *fakeLab) {
		f.when("started", func() { f.power("host-2", journal.On); f.record(violation("host-2", "reset")) })
		assert.Equal(t, "failed passed", outcomes(f.run(pass)))
		assert.Empty(t, f.changes)
	})
	simulate(t, "the user's faults and holds", func(t *testing.T, f *fakeLab) {
		users := []fault.Fault{{Kind: fault.LinkDown, Host: "host-2"}, {Kind: held, Host: "host-0"}}
		f.faults = []fault.Fault{users[0]}
		f.when("done resume", func() { f.faults = append(f.faults, users[1]) })
		requirePassed(t, f.run("hold: {host: host-0, percent: 1}", "resume: {host: host-0}", "fault: {kind: bmc-kill, host: host-0}", "heal: {}"))
		assert.Equal(t, users, f.faults)
	})
}

func TestTheCleanUpPowersOff(t *testing.T) {
	simulate(t, "a host that a machine chose", func(t *testing.T, f *fakeLab) {
		result := f.run("provision: {machine: web}")
		requirePassed(t, result)
		assert.Equal(t, []string{"host-2"}, result.Hosts)
		f.assertClean()
	})
	simulate(t, "a host taken over from the user's machine", func(t *testing.T, f *fakeLab) {
		f.addUsersMachine("demo", "host-0")
		requirePassed(t, f.run("release: {machine: demo}", "provision: {machine: web, host: host-0}", "wait: {host: host-0, os: web}"))
		f.assertClean()
	})
	simulate(t, "a server that starts meanwhile", func(t *testing.T, f *fakeLab) {
		f.when("resume", func() { f.power("host-0", journal.On) })
		requirePassed(t, f.run(everyChange...))
		f.assertClean()
	})
}

func TestErrorsInTheCleanUp(t *testing.T) {
	simulate(t, "a fault that cannot be healed", func(t *testing.T, f *fakeLab) {
		f.refuse("heal dhcp-down", errBroken)
		requireFailed(t, f.run(everyChange...), "clean up\nout of order")
		require.Equal(t, []fault.Fault{{Kind: fault.DHCPDown}}, f.faults)
		f.faults = nil
		f.assertClean()
	})
	simulate(t, "a journal that cannot be read", func(t *testing.T, f *fakeLab) {
		f.when("started clean up", func() { f.refuse("events", errBroken) })
		requireFailed(t, f.run(everyChange...), "clean up\nout of order")
		f.assertClean()
	})
	simulate(t, "a fault that failed halfway", func(t *testing.T, f *fakeLab) {
		f.refuse("fault", errBroken)
		requireFailed(t, f.run("fault: {kind: dhcp-down}"), "out of order")
		assert.Equal(t, []string{"heal dhcp-down"}, f.changes)
	})
	simulate(t, "a manager that did not start", func(t *testing.T, f *fakeLab) {
		f.refuse("set-flags --", errBroken)
		f.intercept.Delete = func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.DeleteOption) error {
			if !slices.Contains(f.changes, "set-flags") {
				return nil
			}
			return c.Delete(ctx, object)
		}
		assert.Equal(t, "passed failed passed", outcomes(f.run("provision: {machine: web}", "manager: {bmcPollInterval: 1s}")))
		f.assertClean()
	})
	simulate(t, "a machine that stays", func(t *testing.T, f *fakeLab) {
		f.when("done provision", func() {
			machine := &clusterv1.Machine{ObjectMeta: named("web")}
			require.True(t, f.has(machine))
			machine.Finalizers = []string{"example.com/stay"}
			require.NoError(t, f.cluster.Update(t.Context(), machine))
		})
		requireFailed(t, f.run("provision: {machine: web}"),
			"deleting the Machine web: it is still there after 3m0s; see: b7lab exec -- kubectl describe machine web")
		assert.True(t, f.has(&clusterv1.Cluster{ObjectMeta: named("web")}))
	})
	for name, recovery := range map[string]time.Duration{"a host that recovers": time.Minute, "a host that does not": time.Hour} {
		simulate(t, name, func(t *testing.T, f *fakeLab) {
			f.when("fault", func() { f.claim("host-0", "", "Error") })
			f.after(recovery, func() { f.claim("host-0", "", "Available") })
			result := f.run("fault: {kind: bmc-kill, host: host-0}")
			assert.InDelta(t, min(recovery, labclient.ClusterTimeout), result.Took, float64(labclient.PollInterval))
			if recovery > labclient.ClusterTimeout {
				requireFailed(t, result, "host-0 is left Error, not Available")
			} else {
				requirePassed(t, result)
			}
		})
	}
}

func TestTheCleanUpHasTheProviderSeeAPowerCut(t *testing.T) {
	for name, looks := range map[string]bool{"it looks": true, "it does not": false} {
		simulate(t, name, func(t *testing.T, f *fakeLab) {
			host := &infrav1.PhysicalHost{ObjectMeta: named("host-0"), Status: infrav1.PhysicalHostStatus{ObservedPowerState: journal.On}}
			f.create(host)
			f.intercept.Patch = func(ctx context.Context, c client.WithWatch, object client.Object, _ client.Patch, _ ...client.PatchOption) error {
				if looks && object.GetName() == "host-0-bmc" {
					host.Status.ObservedPowerState = f.hosts["host-0"].Power
				}
				return c.Update(ctx, host)
			}
			if result := f.run("netboot: {host: host-0}"); looks {
				requirePassed(t, result)
			} else {
				requireFailed(t, result, "host-0 cannot be claimed: the provider has not seen that it is off")
			}
		})
	}
}
