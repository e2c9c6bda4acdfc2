package integration

import (
	"maps"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
)

// sequels say how each record must go on. Every inspector is one that announces no features.
var sequels = map[string]func(*stored){
	"no-state":            runs("On"),
	"available-off":       runs("On"),
	"available-again":     runs("On"),
	"available-on":        (*stored).waitsForConsent,
	"about-to-be-claimed": runs("On"),
	"just-claimed":        runs("On"),
	"in-use-off":          runs("On"),
	"in-use-on":           (*stored).waitsForConsent,
	"in-use-with-token":   runs("On"),
	"in-use-started":      runs(),
	"in-use-signalled":    runs(),
	"inspecting":          runs(),
	"script-fetched":      (*stored).reports,
	"report-pending":      (*stored).installs,
	"reported":            (*stored).installs,
	"report-accepted":     (*stored).installs,
	"deploying":           (*stored).installs,

	"success-pending": (*stored).livesOn,
	"just-ready":      (*stored).livesOn,
	"override-owed":   (*stored).livesOn,
	"ready":           (*stored).livesOn,
	"ready-bmc-down":  (*stored).livesOn,
	"just-moved":      (*stored).livesOn,
	"moved":           (*stored).livesOn,
	"paused":          (*stored).resumes,
	"neighbour":       (*stored).isLive,
	"readdressed":     (*stored).sparesTheOtherServer,
	"misaddressed":    (*stored).sparesTheOtherServer,

	"bmc-error-free":       runs("On"),
	"bmc-error-claimed":    runs("On"),
	"failure-pending":      fails(infrav1.DeploymentFailedReason),
	"deployment-failed":    fails(infrav1.DeploymentFailedReason),
	"deployment-timed-out": fails(infrav1.DeploymentTimedOutReason),
	"inspection-timed-out": fails(infrav1.InspectionTimedOutReason),
	"too-small":            fails(infrav1.HardwareRequirementsNotMetReason),

	"release-begun":       isReleased("GracefulShutdown"),
	"release-powered-off": isReleased(),
	"release-unclaimed":   isReleased(),
}

// TestObjectsOfAnEarlierManagerGoOn starts one manager on all the records at once. That
// keeps the processor busy, so the test is not parallel.
func TestObjectsOfAnEarlierManagerGoOn(t *testing.T) {
	s, cases := prepareTestEnv(t), map[string]*stored{}
	for _, line := range readRecords(t) {
		c := s.load(line)
		cases[c.host.Name] = c
	}
	require.Len(t, cases, len(sequels))

	// One address is edited while no manager runs. The other was edited under the earlier
	// manager, which took the stranger that it found there into the host's status.
	neighbour := cases["neighbour"]
	stranger := fakebmc.New(fakebmc.Config{
		Username: "admin", Password: bmcPassword, SerialNumber: "SN-stranger", NICs: []fakebmc.NIC{{MAC: "52:54:00:00:ff:01"}}, PoweredOn: true,
	})
	cases["readdressed"].setAddress(neighbour.address())
	cases["misaddressed"].setAddress(s.listen(stranger))
	s.start()

	names := slices.Sorted(maps.Keys(cases))
	workqueue.ParallelizeUntil(t.Context(), crashWorkers, len(names), func(i int) {
		t.Run(names[i], func(t *testing.T) {
			c, source := cases[names[i]], net.IPv4(127, 0, 1, byte(1+i))
			c.testEnv = &testEnv{t: t, namespace: s.namespace, cluster: s.cluster, opts: s.opts, servers: s.servers, source: source}
			if c.node != nil {
				c.node.testEnv = c.testEnv
			}
			sequels[names[i]](c)
		})
	})
	assert.Len(t, neighbour.bmc.Writes(), neighbour.writes)
	assert.Empty(t, stranger.Writes())
}

// expectResets checks what the new manager has done to the server's power.
func (c *stored) expectResets(resets ...string) {
	c.t.Helper()
	assert.Equal(c.t, append([]string{}, resets...), append([]string{}, c.bmc.Resets()[c.resets:]...))
}

func (c *stored) expectNoWrite() {
	c.t.Helper()
	assert.Empty(c.t, c.bmc.Writes()[c.writes:])
}

func (c *stored) needNode() {
	if c.node == nil {
		c.node = c.addNode(c.host.Name, on(c.host.Name))
	}
}

func (c *stored) awaitPin() {
	c.t.Helper()
	c.await(c.host, func(t *assert.CollectT) {
		assert.Contains(t, c.host.Annotations[infrav1.PinnedIdentityAnnotation], c.config.SerialNumber)
	})
	c.await(c.node.machine, func(t *assert.CollectT) {
		assert.Contains(t, c.node.machine.Annotations[infrav1.PinnedIdentityAnnotation], c.config.SerialNumber)
	})
}

// runs is for a server that has yet to ask for its boot script.
func runs(resets ...string) func(*stored) {
	return func(c *stored) {
		c.needNode()
		c.node.provision()
		c.awaitPin()
		c.expectResets(resets...)
	}
}

func (c *stored) waitsForConsent() {
	c.needNode()
	c.node.awaitConsentAsked(c.host.Name)
	c.expectNoWrite()
	c.annotate(c.host, infrav1.AllowPowerOffAnnotation, "true")
	runs("ForceOff", "On")(c)
}

// inspector has the token that the earlier manager put in its boot script.
func (c *stored) inspector() *callbackclient.Client {
	callbacks, err := callbackclient.New(wire.Params{
		API: c.opts.BootstrapURLBase, Namespace: c.namespace, Host: c.host.Name, Token: c.token, CA: managertest.CA(), Timeout: timeout,
	}, callbackclient.Options{})
	require.NoError(c.t, err)
	c.t.Cleanup(callbacks.Close)
	return callbacks
}

func (c *stored) reports() {
	require.NoError(c.t, c.inspector().Report(c.t.Context(), c.report))
	c.installs()
}

func (c *stored) installs() {
	c.node.install(c.inspector())
	c.isLive()
}

// isLive waits until the new manager has seen the server, as the UUID shows, and has no more to do.
func (c *stored) isLive() {
	c.node.awaitProvisioned()
	c.awaitPin()
	c.await(c.host, func(t *assert.CollectT) {
		assert.Equal(t, ready, c.host.Status.State)
		assert.Equal(t, c.config.UUID, c.host.Status.HardwareDetails.UUID)
		assert.Empty(t, signals(c.host))
		assert.Nil(t, meta.FindStatusCondition(c.host.Status.Conditions, infrav1.ServerIdentifiedCondition))
	})
	c.node.awaitReady(clusterv1.ReadyReason)
	assert.Equal(c.t, wire.ProviderID(c.namespace, c.host.Name), c.node.machine.Spec.ProviderID)
	c.expectNoWrite()
}

// livesOn is for a node, whose first write is the shutdown at its release.
func (c *stored) livesOn() {
	c.isLive()
	c.delete(c.node.machine)
	isReleased("GracefulShutdown")(c)
}

func (c *stored) resumes() {
	c.annotate(c.node.machine, clusterv1.PausedAnnotation, "")
	c.annotate(c.host, clusterv1.PausedAnnotation, "")
	c.livesOn()
}

func (c *stored) sparesTheOtherServer() {
	assert.Contains(c.t, c.awaitConflict(infrav1.IdentityMismatchReason), "pinned to the server with serial number "+c.config.SerialNumber)
	c.node.awaitProvisioned()
	c.node.remove()
	c.expectNoWrite()

	c.setAddress(c.ownAddress)
	c.awaitOff()
	c.expectResets("GracefulShutdown")
}

func fails(reason string) func(*stored) {
	return func(c *stored) {
		c.node.awaitFailure(reason)
		c.awaitPin()
		c.expectNoWrite()
		c.delete(c.node.machine)
		isReleased("ForceOff")(c)
	}
}

func isReleased(resets ...string) func(*stored) {
	return func(c *stored) {
		c.awaitGone(c.node.machine)
		c.awaitState(available)
		assert.False(c.t, c.bmc.PoweredOn())
		c.expectResets(resets...)
	}
}
