package runner

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
)

func TestEveryKindOfStep(t *testing.T) {
	const hold, kill, provision = "hold: {host: host-0, percent: 5}", "fault: {kind: bmc-kill, host: host-0}", "provision: {machine: web, host: host-0}"
	const cut = "fault power-cut host-0"
	// The last of steps is the one under test. effect is what they all change through the
	// daemon, and undo what the clean-up does.
	cases := map[string]struct{ steps, effect, undo []string }{
		"apply":       {steps: []string{applyMap("data: {}")}},
		"bootMethod":  {steps: []string{"bootMethod: {host: host-0, method: VirtualMedia}"}},
		"checksum":    {steps: []string{"checksum: {host: host-0}"}},
		"cleaning":    {steps: []string{"cleaning: {host: host-0, mode: Full}"}},
		"erase":       {steps: []string{"erase: {host: host-0}"}},
		"exec":        {steps: []string{"exec: {shell: make}"}, effect: []string{"sh -c make"}},
		"expect":      {steps: []string{pass}},
		"fault":       {steps: []string{kill}, effect: []string{"fault bmc-kill host-0"}, undo: []string{"heal bmc-kill host-0"}},
		"heal":        {steps: []string{kill, "heal: {}"}, effect: []string{"fault bmc-kill host-0", "heal bmc-kill host-0"}},
		"hold":        {steps: []string{hold}, effect: []string{"hold host-0"}, undo: []string{"resume host-0"}},
		"inspect":     {steps: []string{"inspect: {host: host-0}"}},
		"manager":     {steps: []string{"manager: {bmcPollInterval: 2s}"}, effect: []string{"set-flags --bmc-poll-interval=2s"}, undo: []string{"set-flags"}},
		"netboot":     {steps: []string{"netboot: {host: host-0}"}, effect: []string{"netboot host-0"}, undo: []string{cut}},
		"provision":   {steps: []string{provision}, undo: []string{cut}},
		"release":     {steps: []string{provision, "release: {machine: web}"}, undo: []string{cut}},
		"resume":      {steps: []string{hold, "resume: {host: host-0}"}, effect: []string{"hold host-0", "resume host-0"}},
		"power":       {steps: []string{"power: {host: host-0, action: on}"}, effect: []string{"power host-0"}, undo: []string{cut}},
		"reboot":      {steps: []string{"reboot: {host: host-0, mode: Hard}"}},
		"maintenance": {steps: []string{"maintenance: {host: host-0}"}},
		"cluster":     {steps: []string{site}},
		"scale":       {steps: []string{site, "scale: {cluster: site, workers: 2}"}},
		"upgrade":     {steps: []string{site, "upgrade: {cluster: site}"}},
		"workload":    {steps: []string{site, loaded}},
		"pick":        {steps: []string{site, "pick: {as: holder, cluster: site, role: address}"}},
		"init":        {steps: []string{site, "init: {cluster: site}"}, effect: []string{"init"}},
		"move": {
			steps:  []string{site, "init: {cluster: site}", "move: {to: site}", "move: {to: mgmt}"},
			effect: []string{"init", "sh -c " + step.MoveCommand("mgmt", "site"), "sh -c " + step.MoveCommand("site", "mgmt")},
		},
		"wait": {steps: []string{"wait: {host: host-0, power: Off}"}},
	}
	require.Len(t, step.Kinds(), len(cases), "each kind of step needs one case")
	for _, kind := range step.Kinds() {
		simulate(t, kind.Name, func(t *testing.T, f *fakeLab) {
			c := cases[kind.Name]
			s := load(t, "mine", c.steps...)
			require.Equal(t, kind.Name, s.Steps[len(s.Steps)-1].Kind)
			f.exec = func(_ context.Context, command lab.Command) (int, error) {
				f.changes = append(f.changes, strings.Join(command.Args, " "))
				return 0, nil
			}
			f.answerRequests("host-0", 0)
			var effect []string
			f.when("started clean up", func() { effect, f.changes = f.changes, nil })
			requirePassed(t, f.runAll(1, s)[0])
			assert.Equal(t, c.effect, effect)
			assert.Equal(t, c.undo, f.changes)
			f.assertClean()
		})
	}
}

func TestWhatStepsLeaveToTheCleanUp(t *testing.T) {
	simulate(t, "the faults that a heal does not match", func(t *testing.T, f *fakeLab) {
		requirePassed(t, f.run("fault: {kind: bmc-kill, host: host-0}", "fault: {kind: bmc-kill, host: host-1}", "heal: {host: host-1}"))
		assert.Equal(t, []string{"heal bmc-kill host-1", "heal bmc-kill host-0"}, f.changes[2:])
	})
	simulate(t, "no flags that a step has taken back", func(t *testing.T, f *fakeLab) {
		requirePassed(t, f.run("manager: {bmcPollInterval: 2s}", "manager: {}"))
		assert.Equal(t, []string{"set-flags --bmc-poll-interval=2s", "set-flags"}, f.changes)
	})
	simulate(t, "a host whose new boot netboot has waited for", func(t *testing.T, f *fakeLab) {
		requirePassed(t, f.run("netboot: {host: host-0}", "expect: {host: host-0, boots: 1}"))
		f.assertClean()
	})
}

func TestProvision(t *testing.T) {
	const provision = "provision: {machine: web, host: host-0}"
	simulate(t, "passes its settings on", func(t *testing.T, f *fakeLab) {
		requirePassed(t, f.run("provision: {machine: web, host: host-1, bootstrap: false, minCPUCores: 1, minMemoryGB: 2, minDiskGB: 3}"))
		asked := f.machines["web"]
		asked.UserData = ""
		assert.Equal(t, lab.Machine{Name: "web", Host: "host-1", NoBootstrap: true, MinCPUCores: 1, MinMemoryGB: 2, MinDiskGB: 3}, asked)
	})
	simulate(t, "takes any field", func(t *testing.T, f *fakeLab) {
		machine := &infrav1.Beskar7Machine{ObjectMeta: named("web")}
		f.when("done provision", func() { f.has(machine) })
		requirePassed(t, f.run("provision: {machine: web, os: mine, spec: {targetDisk: /dev/vdb, hardwareRequirements: {minCPUCores: 4}}}"))
		assert.Equal(t, lab.OS("mine"), f.machines["web"].OS)
		assert.Equal(t, "/dev/vdb", machine.Spec.TargetDisk)
		assert.EqualValues(t, 4, machine.Spec.HardwareRequirements.MinCPUCores)
	})
	simulate(t, "again keeps the machine", func(t *testing.T, f *fakeLab) {
		requirePassed(t, f.run(provision, provision, "expect: {host: host-0, os: web, boots: 1}"))
	})
	simulate(t, "after a release makes a new one", func(t *testing.T, f *fakeLab) {
		var first string
		f.when("done provision", func() { first = f.machines["web"].UserData })
		requirePassed(t, f.run(provision, "release: {machine: web}", provision, "expect: {host: host-0, os: web, boots: 2}"))
		assert.NotEqual(t, first, f.machines["web"].UserData)
	})
	simulate(t, "outlasts a webhook that is down", func(t *testing.T, f *fakeLab) {
		back := time.Now().Add(time.Minute)
		f.intercept.Apply = func(ctx context.Context, c client.WithWatch, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
			if time.Now().Before(back) {
				return apierrors.NewInternalError(errBroken)
			}
			return c.Apply(ctx, object, options...)
		}
		requirePassed(t, f.run(provision, "expect: {host: host-0, os: web}"))
	})
}

func TestRelease(t *testing.T) {
	simulate(t, "by force", func(t *testing.T, f *fakeLab) {
		f.addUsersMachine("demo", "host-0")
		machine := &infrav1.Beskar7Machine{ObjectMeta: named("demo")}
		f.intercept.Delete = func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.DeleteOption) error {
			f.has(machine)
			return c.Delete(ctx, object)
		}
		requirePassed(t, f.run("release: {machine: demo, force: true}", "expect: {machine: demo, gone: true}"))
		assert.Equal(t, "true", machine.Annotations[infrav1.ForceReleaseAnnotation])
	})
	simulate(t, "before Cluster API has seen the machine", func(t *testing.T, f *fakeLab) {
		f.when("done provision", func() {
			machine := &infrav1.Beskar7Machine{ObjectMeta: named("web")}
			f.has(machine)
			machine.OwnerReferences = nil
			assert.NoError(t, f.cluster.Update(t.Context(), machine))
		})
		requirePassed(t, f.run("provision: {machine: web}", "release: {machine: web}", "wait: {machine: web, gone: true}"))
	})
	simulate(t, "of no machine", func(t *testing.T, f *fakeLab) {
		result := f.run("release: {machine: demo}")
		requireFailed(t, result, "there is no machine demo to release")
		assert.Zero(t, result.Took)
	})
}
