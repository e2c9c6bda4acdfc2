//go:build e2e && long

package provisioning_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

var oneRun = []infrav1.HostState{
	infrav1.StateAvailable, infrav1.StateInUse, infrav1.StateInspecting, infrav1.StateDeploying, infrav1.StateReady,
}

func TestCycle(t *testing.T) {
	connect(t)
	const host = "host-0"
	states, before, inspected := recordStates(t), suite.Host(t, host), inspections(t, host)
	var first machine
	tell(t, "a server is provisioned, released and provisioned again",
		step{"the VM reboots into the written OS, which shows its provider ID and user-data", func(t *testing.T) {
			first = newMachine(t, "first", host)
			first.awaitOS(t, host)
			assert.Equal(t, inspected+1, inspections(t, host))
			assert.Equal(t, before.Boots+2, suite.Host(t, host).Boots, "one boot to inspect, and one into the OS")
		}},
		step{"the host went Available, InUse, Inspecting, Deploying, Ready", func(t *testing.T) {
			suite.Eventually(t, suite.ClusterTimeout, func(c *assert.CollectT) { assert.Equal(c, oneRun, states.of(host)) })
		}},
		step{"the report holds the VM's cores, memory, disk and MAC", func(t *testing.T) {
			report := get[infrav1.PhysicalHost](t, host).Status.InspectionReport
			require.NotNil(t, report)
			require.Len(t, report.CPUs, 1)
			assert.EqualValues(t, before.Cores, report.CPUs[0].Cores)
			require.Len(t, report.Memory, 1)
			assert.Equal(t, fmt.Sprintf("%dGiB", before.MemoryMiB/1024), report.Memory[0].Capacity)
			require.Len(t, report.Disks, 1)
			assert.EqualValues(t, before.DiskGiB<<30/1e9, report.Disks[0].SizeGB)
			require.Len(t, report.NICs, 1)
			assert.Equal(t, before.MAC, report.NICs[0].MACAddress)
		}},
		step{"the Cluster API Machine gets the provider ID", func(t *testing.T) {
			suite.Eventually(t, suite.ClusterTimeout, func(c *assert.CollectT) {
				assert.Equal(c, "b7://default/"+host, get[clusterv1.Machine](c, first.name).Spec.ProviderID)
			})
		}},
		step{"deleting the Machine powers the VM off and frees the host", func(t *testing.T) {
			require.Equal(t, "On", suite.Host(t, host).Power)
			first.remove(t)
			awaitReleased(t, host)
		}},
		step{"a second machine provisions it with new user-data", func(t *testing.T) {
			newMachine(t, "second", host).awaitOS(t, host)
			assert.Equal(t, inspected+2, inspections(t, host))
			suite.Eventually(t, suite.ClusterTimeout, func(c *assert.CollectT) {
				assert.Equal(c, slices.Concat(oneRun, oneRun), states.of(host))
			})
		}},
	)
}
