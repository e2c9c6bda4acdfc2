package integration

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
)

// The disks of a simulated server. The first is the one that is written.
const osDisk, dataDisk, sharedDisk = "sda", "sdb", "sdc"

// machineRun is the mode of a machine's boot.
const machineRun wire.Mode = ""

var blank, foreign = simhost.Content{}, simhost.Content{Foreign: true}

// simulated is a server that makes its runs by itself, and whose disks show what they did.
type simulated struct {
	*server
	sim *simhost.Host

	lock sync.Mutex
	// runs has the kernel line of each inspector that has started.
	runs []wire.Params
	// amend changes what the inspector finds.
	amend func(*wire.Report)
	// erases, if set, gets each erase at its middle.
	erases chan halfErased
	// resumed, if set, holds up each inspector until it is closed.
	resumed <-chan struct{}
}

// halfErased is an erase that waits for its end, or for the power to go.
type halfErased struct {
	progress func(done int64) error
	end      chan error
}

func withInspector(o *manager.Options) { o.Inspectors.General = "http://127.0.0.1:1/inspector" }

func inMode(mode infrav1.CleaningMode) func(*server) {
	return func(v *server) { v.host.Spec.Cleaning = &infrav1.Cleaning{Mode: mode} }
}

// simulate registers a server whose second and third disks hold somebody's data.
func (s *testEnv) simulate(name string, configure ...func(*server)) *simulated {
	s.t.Helper()
	v := &simulated{amend: func(*wire.Report) {}}
	lease := simhost.Lease{Netboot: s.opts.NetbootBindAddress, CA: managertest.CA()}
	v.server = s.register(name, append(configure, func(server *server) {
		server.report.Disks = []wire.Disk{
			{Name: osDisk, SizeGB: 100, SerialNumber: "OS-" + name},
			{Name: dataDisk, SizeGB: 200, SerialNumber: "DATA-" + name},
			{Name: sharedDisk, SizeGB: 300, SerialNumber: "SAN-" + name, Shared: true},
		}
		v.sim = simhost.New(s.t.Context(), simhost.Config{
			BMC: server.config, Report: server.report, Amend: v.probe, Erase: v.erase, Dial: (&net.Dialer{}).DialContext,
			Lease: func(context.Context) (simhost.Lease, error) { return lease, nil },
			Write: func(context.Context, wire.Params, []byte) error { return nil },
		})
		v.sim.SetContent(dataDisk, foreign)
		v.sim.SetContent(sharedDisk, foreign)
		server.bmc = v.sim.BMC
	})...)
	return v
}

// addSimulatedNode returns a server that runs a node.
func (s *testEnv) addSimulatedNode(configure ...func(*server)) (*simulated, *node) {
	s.t.Helper()
	v := s.simulate("host-0", configure...)
	return v, v.runNode("first")
}

func (v *simulated) runNode(name string, configure ...func(*node)) *node {
	v.t.Helper()
	n := v.addNode(name, configure...)
	n.awaitProvisioned()
	v.sim.Wait()
	return n
}

func (v *simulated) with(change func()) {
	v.lock.Lock()
	defer v.lock.Unlock()
	change()
}

func (v *simulated) probe(report *wire.Report, params wire.Params) {
	var resumed <-chan struct{}
	v.with(func() {
		v.runs, resumed = append(v.runs, params), v.resumed
		v.amend(report)
	})
	if resumed != nil {
		<-resumed
	}
}

func (v *simulated) erase(ctx context.Context, _ string, progress func(int64) error) error {
	var erases chan halfErased
	if v.with(func() { erases = v.erases }); erases == nil {
		return nil
	}
	e := halfErased{progress: progress, end: make(chan error, 1)}
	erases <- e
	select {
	case err := <-e.end:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// holdErases makes each later erase wait for the test, which gets it from nextErase.
func (v *simulated) holdErases() { v.with(func() { v.erases = make(chan halfErased, 8) }) }

func (v *simulated) nextErase() halfErased {
	v.t.Helper()
	v.eventually(func(c *assert.CollectT) { assert.NotEmpty(c, v.erases, "no erase has begun") })
	return <-v.erases
}

// holdInspector calls boot, and returns when an inspector has started. That waits for resume.
func (v *simulated) holdInspector(boot func()) (resume func()) {
	v.t.Helper()
	ctx, resume := context.WithCancel(v.t.Context())
	var before int
	v.with(func() { v.resumed, before = ctx.Done(), len(v.runs) })
	boot()
	v.eventually(func(c *assert.CollectT) { v.with(func() { assert.Greater(c, len(v.runs), before) }) })
	return resume
}

func (v *simulated) lastRun() (params wire.Params) {
	v.with(func() { params = v.runs[len(v.runs)-1] })
	return params
}

// expectRuns checks the mode of every boot that the manager has made.
func (v *simulated) expectRuns(want ...wire.Mode) {
	v.t.Helper()
	var modes []wire.Mode
	v.with(func() {
		for _, params := range v.runs {
			modes = append(modes, params.Mode)
			if params.Mode != machineRun {
				assert.Empty(v.t, params.Target, "a target was sent with a mode")
			}
		}
	})
	assert.Equal(v.t, want, modes)
	assert.Len(v.t, slices.DeleteFunc(v.bmc.Resets(), func(reset string) bool { return reset != "On" }), len(want), "the power-ons")
}

func (v *simulated) expectDisks(os, data simhost.Content) {
	v.t.Helper()
	assert.Equal(v.t, os, v.sim.Content(osDisk), "the OS disk")
	assert.Equal(v.t, data, v.sim.Content(dataDisk), "the data disk")
	assert.Equal(v.t, foreign, v.sim.Content(sharedDisk), "shared storage")
}

// awaitCleaned waits for a reason of HostCleaned, and returns the message.
func (v *server) awaitCleaned(reason string) string {
	v.t.Helper()
	return v.awaitReason(v.host, infrav1.HostCleanedCondition, reason)
}

// awaitRest waits until the host is Available with no job, and checks that it is off with no override.
func (v *server) awaitRest() {
	v.t.Helper()
	v.await(v.host, func(c *assert.CollectT) {
		assert.Equal(c, available, v.host.Status.State, "%v", v.host.Status.Conditions)
		assert.NotContains(c, v.host.Annotations, infrav1.JobAnnotation)
		assert.Equal(c, "Off", v.host.Status.ObservedPowerState)
	})
	assert.False(v.t, v.bmc.PoweredOn())
	assert.Equal(v.t, "Disabled", v.bmc.Override().Enabled)
}

func (v *server) awaitErased() {
	v.t.Helper()
	v.awaitCleaned(infrav1.HostCleanedReason)
	v.awaitRest()
}

// awaitHeld waits until a failed erase has powered its server off, and returns the message.
func (v *server) awaitHeld(reason string) string {
	v.t.Helper()
	message := v.awaitCleaned(reason)
	v.await(v.host, func(c *assert.CollectT) { assert.Contains(c, v.host.Annotations[infrav1.JobAnnotation], `"held":true`) })
	require.Equal(v.t, failed, v.host.Status.State)
	assert.False(v.t, v.bmc.PoweredOn())
	return message
}

func (v *server) setCleaning(mode infrav1.CleaningMode, request string) {
	v.t.Helper()
	v.edit(v.host, func() { v.host.Spec.Cleaning = &infrav1.Cleaning{Mode: mode, Request: request} })
}

// askCleaning waits until the host has seen the request.
func (v *server) askCleaning(request string) {
	v.t.Helper()
	v.setCleaning(v.host.CleaningMode(), request)
	v.await(v.host, func(c *assert.CollectT) { assert.Equal(c, request, v.host.Status.Cleaning.ObservedRequest) })
}

func (v *server) askInspection(request string) {
	v.t.Helper()
	v.edit(v.host, func() { v.host.Spec.Inspection = &infrav1.Inspection{Request: request} })
}

// awaitInspection waits until a request has been dealt with.
func (v *server) awaitInspection(request string) {
	v.t.Helper()
	v.await(v.host, func(c *assert.CollectT) { assert.Equal(c, request, v.host.Status.Inspection.ObservedRequest) })
}

// lookAgain has the manager read the BMC now, and not at its next poll.
func (v *server) lookAgain() { v.setFault(nil) }

func (n *node) forceRelease() {
	n.t.Helper()
	n.annotate(n.machine, infrav1.ForceReleaseAnnotation, "true")
	n.remove()
}

// move takes the host to a new manager as clusterctl does. Its token Secret arrives
// once that manager has seen it, and after meanwhile.
func (v *server) move(meanwhile func()) {
	v.t.Helper()
	secret := v.tokenSecret()
	v.manager.Stop()
	v.pack(secret, v.host)
	v.start()
	v.unpack(v.host, nil)
	v.awaitConnection(infrav1.RedfishConnectedReason)
	meanwhile()
	v.unpack(secret, v.host)
}
