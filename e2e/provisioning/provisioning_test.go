//go:build e2e && long

// Package provisioning_test takes real VMs through the provider's whole cycle.
// What happened to a server is read from the lab, never from the provider.
package provisioning_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// hosts are as many as two cores can boot at once.
var hosts = []string{"host-0", "host-1"}

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{Hosts: len(hosts)}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

var oneRun = []infrav1.HostState{
	infrav1.StateAvailable, infrav1.StateInUse, infrav1.StateInspecting, infrav1.StateDeploying, infrav1.StateReady,
}

func TestCycle(t *testing.T) {
	const host = "host-0"
	var states history
	var before lab.Host
	var inspected int
	var first machine
	testenv.Test(t, features.New("a server is provisioned, released and provisioned again").Setup(states.record).
		Assess("the VM reboots into the written OS, which shows its provider ID and user-data", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			before, inspected = suite.Host(t, host), inspections(t, host)
			first = newMachine(t, "first", host)
			first.waitForOS(t, host)
			assert.Equal(t, inspected+1, inspections(t, host))
			assert.Equal(t, before.Boots+2, suite.Host(t, host).Boots, "one boot to inspect, and one into the OS")
			states.waitFor(t, host, oneRun)
			return ctx
		}).
		Assess("the report holds the VM's cores, memory, disk and MAC", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			var object infrav1.PhysicalHost
			require.NoError(t, cfg.Client().Resources().Get(ctx, host, cfg.Namespace(), &object))
			report := object.Status.InspectionReport
			require.NotNil(t, report)
			require.Equal(t, []int{1, 1, 1, 1}, []int{len(report.CPUs), len(report.Memory), len(report.Disks), len(report.NICs)}, "%+v", report)
			assert.EqualValues(t, before.Cores, report.CPUs[0].Cores)
			assert.Equal(t, fmt.Sprintf("%dGiB", before.MemoryMiB/1024), report.Memory[0].Capacity)
			assert.EqualValues(t, before.DiskGiB<<30/1e9, report.Disks[0].SizeGB)
			assert.Equal(t, before.MAC, report.NICs[0].MACAddress)
			return ctx
		}).
		Assess("the Cluster API Machine gets the provider ID", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			waitForObject(t, cfg, suite.ClusterTimeout, first.name, &clusterv1.Machine{}, func(m *clusterv1.Machine) bool { return m.Spec.ProviderID == "b7://default/"+host })
			return ctx
		}).
		Assess("deleting the Machine erases the disk, powers the VM off and frees the host", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			require.Equal(t, "On", suite.Host(t, host).Power)
			first.delete(t, cfg)
			assert.True(t, meta.IsStatusConditionTrue(waitForRelease(t, cfg, host).Status.Conditions, infrav1.HostCleanedCondition))
			return ctx
		}).
		Assess("a second machine provisions it with new user-data", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			newMachine(t, "second", host).waitForOS(t, host)
			assert.Equal(t, inspected+3, inspections(t, host), "one for each machine, and one to erase")
			states.waitFor(t, host, slices.Concat(oneRun, []infrav1.HostState{infrav1.StateCleaning}, oneRun))
			return ctx
		}).Teardown(releaseAll).Feature())
}

func TestMoreMachinesThanHosts(t *testing.T) {
	var states history
	var left, right, extra machine
	var leftHost, rightHost string
	testenv.Test(t, features.New("machines share the hosts").Setup(states.record).
		Assess("two machines take different hosts, and one more waits", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			left, right = newMachine(t, "left", ""), newMachine(t, "right", "")
			leftHost, rightHost = left.waitForHost(t, cfg), right.waitForHost(t, cfg)
			require.ElementsMatch(t, hosts, []string{leftHost, rightHost})
			extra = newMachine(t, "extra", "")
			extra.waitForFalse(t, cfg, infrav1.PhysicalHostAssociatedCondition, infrav1.WaitingForPhysicalHostReason)
			return ctx
		}).
		Assess("the two provision at once", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			left.waitForOS(t, leftHost)
			right.waitForOS(t, rightHost)
			changes := states.all()
			firstReady := slices.IndexFunc(changes, func(c change) bool { return c.state == infrav1.StateReady })
			require.Positive(t, firstReady)
			assert.Subset(t, changes[:firstReady], []change{{leftHost, infrav1.StateInspecting}, {rightHost, infrav1.StateInspecting}})
			return ctx
		}).
		Assess("the third takes the first host that is released, and the other is left alone", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			extra.waitForFalse(t, cfg, infrav1.PhysicalHostAssociatedCondition, infrav1.WaitingForPhysicalHostReason)
			untouched := suite.Host(t, leftHost)
			right.delete(t, cfg)
			require.Equal(t, rightHost, extra.waitForHost(t, cfg))
			extra.waitForOS(t, rightHost)
			assert.Equal(t, untouched, suite.Host(t, leftHost))
			return ctx
		}).Teardown(releaseAll).Feature())
}

func TestHostThatCannotBoot(t *testing.T) {
	const host, shortTimeout = "host-1", "--inspection-timeout=15s"
	fix := func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		require.NoError(t, suite.Lab().Heal(ctx, host))
		setManagerFlag(ctx, t, cfg, shortTimeout, false)
		return ctx
	}
	var stuck machine
	testenv.Test(t, features.New("a host with no network times out, and is not lost").
		Assess("its machine ends in InspectionTimedOut", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			before, inspected := suite.Host(t, host), inspections(t, host)
			setManagerFlag(ctx, t, cfg, shortTimeout, true)
			require.NoError(t, suite.Lab().Fault(ctx, lab.LinkDown, host))
			stuck = newMachine(t, "stuck", host)
			failed := stuck.waitForFalse(t, cfg, infrav1.InfrastructureReadyCondition, infrav1.InspectionTimedOutReason)
			assert.Equal(t, infrav1.PhaseFailed, failed.Status.Phase)
			waitForObject(t, cfg, suite.ClusterTimeout, host, &infrav1.PhysicalHost{}, func(h *infrav1.PhysicalHost) bool {
				return h.Status.State == infrav1.StateError && h.Status.ErrorMessage == "Inspection timed out"
			})
			assert.Equal(t, before.Boots+1, suite.Host(t, host).Boots, "it was switched on once")
			assert.Equal(t, inspected, inspections(t, host), "the inspector never ran")
			return ctx
		}).
		Assess("release powers it off and clears the error", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			stuck.delete(t, cfg)
			assert.Empty(t, waitForRelease(t, cfg, host).Status.ErrorMessage)
			return ctx
		}).
		Assess("with its network back, it provisions", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			fix(ctx, t, cfg)
			newMachine(t, "fixed", host).waitForOS(t, host)
			return ctx
		}).Teardown(releaseAll).Teardown(fix).Feature())
}

// setManagerFlag adds or removes a flag, and waits until only a manager with the
// new flags runs.
func setManagerFlag(ctx context.Context, t *testing.T, cfg *envconf.Config, flag string, present bool) {
	r := cfg.Client().Resources("capb7-system")
	var manager appsv1.Deployment
	require.NoError(t, r.Get(ctx, "capb7-controller-manager", "capb7-system", &manager))
	patch := client.StrategicMergeFrom(manager.DeepCopy())
	args := &manager.Spec.Template.Spec.Containers[0].Args
	if *args = slices.DeleteFunc(*args, func(arg string) bool { return arg == flag }); present {
		*args = append(*args, flag)
	}
	want := slices.Clone(*args)
	require.NoError(t, r.GetControllerRuntimeClient().Patch(ctx, &manager, patch))
	var pods corev1.PodList
	err := wait.For(conditions.New(r).ResourceListMatchN(&pods, 1, func(k8s.Object) bool {
		containers := pods.Items[0].Status.ContainerStatuses
		return len(pods.Items) == 1 && slices.Equal(want, pods.Items[0].Spec.Containers[0].Args) && len(containers) == 1 && containers[0].Ready
	}), suite.Within(suite.ReleaseTimeout))
	require.NoError(t, err, "%v", pods.Items)
}
