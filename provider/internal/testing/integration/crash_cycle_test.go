package integration

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
)

// crashCycle takes one server, which is owed an erase, from its registration to its release.
type crashCycle struct {
	*crashHarness
	server *server
	// spare is there to be claimed by a machine that has lost track of its claim.
	spare *server
	node  *node
	// machine is the node's as it was last seen, or nil while there is none.
	machine *infrav1.Beskar7Machine
}

func newCrashCycle(t *testing.T, lagOrder []string) *crashCycle {
	c := &crashCycle{crashHarness: newCrashHarness(t, lagOrder)}
	c.follow(&infrav1.Beskar7MachineList{}, func(event watch.Event) {
		if c.machine, _ = event.Object.(*infrav1.Beskar7Machine); event.Type == watch.Deleted {
			c.machine = nil
		}
	})
	return c
}

// runCrashCycle fails the test unless the cycle goes as if there had been no
// crash. It returns the injector, which knows whether there was one.
func runCrashCycle(t *testing.T, lagOrder []string, point crashtest.Point) *crashtest.Injector {
	c := newCrashCycle(t, lagOrder)
	// A name with a digit is left out of an effect, so either host makes the same ones.
	if lagOrder != nil {
		c.spare = c.enroll("host-1")
	}
	c.injector.Arm(point)
	c.server = c.enroll("host-0")
	c.node = c.addNode("m")
	c.untrack(c.node.machine)
	c.install(c.boot())
	c.checkProvisioned()
	// The erase at a release has a sweep of its own, which spares each of these cycles a second boot.
	c.server.setCleaning(infrav1.CleaningDisabled, "")
	c.settle("the mode was seen", func() bool { return c.host().CleaningMode() == infrav1.CleaningDisabled })
	c.delete(c.node.machine)
	c.checkReleased()
	return &c.injector
}

func (c *crashCycle) host() *infrav1.PhysicalHost { return c.latest[c.server.host.Name] }

// reached reports whether host and machine have come to a stage, with no signal left.
func (c *crashCycle) reached(state infrav1.HostState, phase infrav1.MachinePhase) bool {
	return c.host().Status.State == state && len(signals(c.host())) == 0 && c.machine != nil && c.machine.Status.Phase == phase
}

// enroll registers a server that is running, so that it has to be powered off first.
func (c *crashCycle) enroll(name string) *server {
	v := c.register(name, keepsItsOverride, running, allowPowerOff, holdsAnInstall, func(v *server) { v.fault = c.injector.BMC })
	c.untrack(v.host)
	c.settle(name+" was Available", func() bool { return c.latest[name] != nil && c.latest[name].Status.State == available })
	return v
}

// untrack stops the API server from recording who wrote which field of obj. No
// controller reads that, and it adds to the cost of every request.
func (c *crashCycle) untrack(obj client.Object) {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"managedFields":[{}]}}`))
	require.NoError(c.t, env.Client.Patch(c.t.Context(), obj, patch))
}

// boot does as iPXE would, and returns what the inspector finds on its kernel line.
func (c *crashCycle) boot() wire.Params {
	c.until("a server was started", func() bool {
		// A cache that is behind may show only the spare as Available.
		if c.spare != nil && len(c.spare.bmc.Boots()) > 0 {
			c.server, c.spare = c.spare, c.server
		}
		return len(c.server.bmc.Boots()) > 0
	})
	c.keepStep("the inspection had begun", func() bool {
		return c.reached(inspecting, infrav1.PhaseInspecting) && c.host().Status.ObservedPowerState == "On"
	})
	return c.kernelLine()
}

func (c *crashCycle) kernelLine() wire.Params {
	first := c.chain("https://" + c.opts.NetbootBindAddress + wire.NetbootPath + "?mac=" + c.server.config.NICs[0].MAC)
	require.Regexp(c.t, chainTarget, first, "the server was not sent to the inspector")
	params, err := wire.ParseKernelLine(c.chain(chainTarget.FindString(first)))
	require.NoError(c.t, err)
	c.keepStep("the nonce showed as used", func() bool {
		bootstrap := c.host().Status.Bootstrap
		return bootstrap != nil && bootstrap.BootNonceConsumedAt != nil
	})
	return params
}

// chain fetches a script, with the three tries that the first boot stage gives iPXE.
func (c *crashCycle) chain(url string) string {
	for try := 1; ; try++ {
		c.revive()
		if status, script := c.get(url, ""); status < http.StatusInternalServerError || try == 3 {
			require.Equal(c.t, http.StatusOK, status, script)
			return script
		}
	}
}

func (c *crashCycle) callbacks(params wire.Params) *callbackclient.Client {
	callbacks, err := callbackclient.New(params, callbackclient.Options{Logf: func(string, ...any) { c.revive() }})
	require.NoError(c.t, err)
	c.t.Cleanup(callbacks.Close)
	return callbacks
}

// install plays the inspector, with its own client. That never repeats a call
// which got a 202, so the cycle ends only if no such call is lost.
func (c *crashCycle) install(params wire.Params) {
	callbacks := c.callbacks(params)
	require.NoError(c.t, callbacks.Report(c.t.Context(), c.server.report))
	c.until("the accepted report had led to Deploying", func() bool { return c.host().Status.State == deploying })
	c.keepStep("the deployment had begun", func() bool { return c.reached(deploying, infrav1.PhaseProvisioning) })
	require.True(c.t, params.EraseOwed)
	c.takeOrder(callbacks)
	require.NoError(c.t, callbacks.EraseProgress(c.t.Context(), wire.EraseProgress{Done: 2, Total: 2, Finished: true}))
	c.keepStep("the debt was paid", func() bool { return len(installs.Of(c.host()).Installs) == 1 })
	c.node.install(callbacks)
}

func (c *crashCycle) checkProvisioned() {
	var host *infrav1.PhysicalHost
	var machine *infrav1.Beskar7Machine
	c.settle("the accepted outcome had led to a provisioned machine", func() bool {
		host, machine = c.host(), c.machine
		return c.reached(ready, infrav1.PhaseProvisioned) && machine.Annotations[infrav1.BootOverridePendingAnnotation] == ""
	})
	t, bmc := c.t, c.server.bmc
	assert.Equal(t, wire.ProviderID(c.namespace, host.Name), machine.Spec.ProviderID)
	assert.True(t, machine.Status.Ready)
	assert.NotContains(t, host.Annotations, infrav1.AllowPowerOffAnnotation, "consent is spent")
	assert.Contains(t, host.Annotations[infrav1.PinnedIdentityAnnotation], c.server.config.SerialNumber)
	assert.Equal(t, host.Annotations[infrav1.PinnedIdentityAnnotation], machine.Annotations[infrav1.PinnedIdentityAnnotation])
	assert.Equal(t, &c.server.report.Disks[0], machine.Status.OSDisk)
	assert.Equal(t, machine.Status.OSDisk, osdisk.Last(host), "the written disk is remembered")
	assert.Equal(t, []wire.Install{{ID: c.server.report.InstallID, Disk: machine.Status.OSDisk}},
		new(installs.Of(host)).Order(infrav1.CleaningOSDisk).Installs, "only the new install is on record")
	require.NotNil(t, host.Status.InspectionReport)
	assert.Equal(t, c.server.report, host.Status.InspectionReport.Report)
	assert.WithinDuration(t, time.Now(), host.Status.Bootstrap.ExpiresAt.Time, 6*time.Minute, "the token's life is cut")

	assert.True(t, bmc.PoweredOn())
	assert.Equal(t, []string{"ForceOff", "On"}, bmc.Resets(), "nothing resets a server from its inspection to its deletion")
	assert.Equal(t, fakebmc.Override{Enabled: "Disabled", Target: "None"}, bmc.Override())
}

func (c *crashCycle) checkReleased() {
	t, bmc := c.t, c.server.bmc
	c.until("the claim had ended", func() bool { return c.host().Spec.ConsumerRef == nil })
	assert.False(t, bmc.PoweredOn(), "a server is off before it is released")
	c.settle("the machine was gone and its host Available", func() bool {
		return c.machine == nil && c.host().Status.State == available && c.host().Status.ObservedPowerState == "Off"
	})
	c.manager.Stop()

	assert.Equal(t, []string{fakebmc.BootNetwork}, bmc.Boots(), "there is one inspection boot")
	assert.Equal(t, []string{"ForceOff", "On", "GracefulShutdown"}, bmc.Resets())
	assert.Equal(t, fakebmc.Override{Enabled: "Disabled", Target: "None"}, bmc.Override())
	c.server.awaitHistory(available, inUse, inspecting, deploying, ready, available)
	if c.spare != nil {
		assert.Empty(t, c.spare.bmc.Writes(), "a second server was touched")
		c.spare.awaitHistory(available)
	}

	var hosts infrav1.PhysicalHostList
	require.NoError(t, env.Client.List(t.Context(), &hosts, client.InNamespace(c.namespace)))
	for _, host := range hosts.Items {
		assert.Nil(t, host.Spec.ConsumerRef, "a claim is left on %s", host.Name)
		assert.Empty(t, signals(&host), "a signal is left on %s", host.Name)
	}
	var reports corev1.ConfigMapList
	require.NoError(t, env.Client.List(t.Context(), &reports, client.InNamespace(c.namespace)))
	assert.Empty(t, reports.Items)
}
