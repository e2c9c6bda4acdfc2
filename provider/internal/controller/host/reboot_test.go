package host_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

// liveNode is a rack with one host, h0, on which a machine has been provisioned.
type liveNode struct {
	*rack
	bmc *server
	// before is how many resets that took.
	before int
}

func withLiveNode(t *testing.T, name string, test func(*testing.T, *liveNode)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := newRack(t, 0, map[string]int{})
			n := &liveNode{rack: r, bmc: r.servers[1]}
			r.register("h0", n.bmc.addresses[0])
			n.provision()
			test(t, n)
		})
	})
}

func (n *liveNode) provision() {
	m := newMachine(machineNames[0])
	m.Labels = map[string]string{clusterv1.ClusterNameLabel: "c"}
	n.create(m)
	n.rounds(12)
	require.Equal(n.t, ready, stageOf(n.host("h0")))
	n.before = len(n.bmc.Resets())
}

func (n *liveNode) rounds(count int) {
	for range count {
		n.changes++
		n.round(1)
	}
}

func (n *liveNode) ask(request string, mode infrav1.RebootMode) {
	n.askReboot("h0", infrav1.Reboot{Request: request, Mode: mode})
}

// pend leaves a request pending, with its command not yet run.
func (n *liveNode) pend() {
	n.ask("1", infrav1.RebootHard)
	n.pass(n.hosts, "h0")
	require.Equal(n.t, infrav1.RebootPendingReason, n.rebooted().Reason)
}

func (n *liveNode) rebooted() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(n.host("h0").Status.Conditions, infrav1.HostRebootedCondition), metav1.Condition{})
}

func (n *liveNode) ends(reason string, resets ...string) {
	n.t.Helper()
	n.rounds(4)
	assert.Equal(n.t, reason, n.rebooted().Reason, n.rebooted().Message)
	assert.Equal(n.t, fmt.Sprint(resets), fmt.Sprint(n.bmc.Resets()[n.before:]))
}

func TestEachNewRequestRebootsOnce(t *testing.T) {
	withLiveNode(t, "", func(t *testing.T, n *liveNode) {
		n.ask("1", "")
		n.ends(infrav1.HostRebootedReason, "GracefulRestart")
		n.ask("1", infrav1.RebootHard)
		n.ask("", "")
		n.rounds(1)
		n.ask("1", "")
		n.restart()
		n.ends(infrav1.HostRebootedReason, "GracefulRestart")

		n.ask("2", infrav1.RebootHard)
		n.ends(infrav1.HostRebootedReason, "GracefulRestart", "ForceRestart")
		n.ask("1", "")
		n.ends(infrav1.RebootSkippedReason, "GracefulRestart", "ForceRestart")

		n.bmc.CutPower()
		n.ask("3", "")
		n.ends(infrav1.HostRebootedReason, "GracefulRestart", "ForceRestart", "On")
		assert.Equal(t, []string{fakebmc.BootDisk, fakebmc.BootDisk, fakebmc.BootDisk}, n.bmc.Boots()[1:])
	})
}

func TestAnOldRequestIsNotNewAfterARestore(t *testing.T) {
	withLiveNode(t, "", func(_ *testing.T, n *liveNode) {
		n.ask("1", "")
		n.rounds(4)
		n.ask("2", "")
		n.rounds(4)
		n.ask("", "")
		n.annotate("h0", infrav1.RebootRequestsAnnotation, "")
		n.rounds(1)
		n.backUp()
		n.restore()
		n.rounds(4)
		n.ask("2", "")
		n.ends("", "GracefulRestart", "GracefulRestart")
		n.ask("1", "")
		n.ends(infrav1.RebootSkippedReason, "GracefulRestart", "GracefulRestart")
	})
}

func TestAGracefulRebootIsNeverForced(t *testing.T) {
	withLiveNode(t, "", func(t *testing.T, n *liveNode) {
		n.bmc.SetHung(true)
		n.ask("1", "")
		n.rounds(2)
		n.wait()
		n.ends(infrav1.HostRebootedReason, "GracefulRestart")
		assert.Len(t, n.bmc.Boots(), 1)
	})
}

func TestARequestThatCannotBeSentInTimeLapses(t *testing.T) {
	pause := func(value string) func(*liveNode) {
		return func(n *liveNode) { n.annotate("h0", clusterv1.PausedAnnotation, value) }
	}
	pauseCluster := func(paused bool) func(*liveNode) {
		return func(n *liveNode) {
			edit(n.testEnv, memory.Peek[*clusterv1.Cluster](n.api, ns, "c"), func(c *clusterv1.Cluster) { c.Spec.Paused = &paused })
		}
	}
	fix := func(n *liveNode) { n.fix(n.bmc) }
	for name, tc := range map[string]struct{ begin, end func(*liveNode) }{
		"the BMC is down":       {func(n *liveNode) { n.breakBMC(n.bmc) }, fix},
		"it is another server":  {func(n *liveNode) { n.cables[n.bmc.addresses[0]] = n.servers[2] }, fix},
		"the host is paused":    {pause("true"), pause("")},
		"the Cluster is paused": {pauseCluster(true), pauseCluster(false)},
	} {
		withLiveNode(t, name, func(t *testing.T, n *liveNode) {
			tc.begin(n)
			n.rounds(1)
			n.ask("1", infrav1.RebootHard)
			n.ends(infrav1.RebootPendingReason)
			time.Sleep(2 * time.Minute)
			tc.end(n)
			n.ends(infrav1.RebootFailedReason)

			tc.begin(n)
			n.ask("2", infrav1.RebootHard)
			n.ends(infrav1.RebootPendingReason)
			tc.end(n)
			n.ends(infrav1.HostRebootedReason, "ForceRestart")
			assert.Empty(t, n.servers[2].Resets())
		})
	}
	withLiveNode(t, "no manager was running", func(_ *testing.T, n *liveNode) {
		n.ask("1", infrav1.RebootHard)
		edit(n.testEnv, n.host("h0"), func(h *infrav1.PhysicalHost) {
			h.ManagedFields = []metav1.ManagedFieldsEntry{{Time: new(metav1.Now()), FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:reboot":{".":{},"f:request":{}}}}`)}}
		})
		time.Sleep(time.Hour)
		n.ends(infrav1.RebootFailedReason)
	})
}

func TestAPendingRequestEndsWithItsCause(t *testing.T) {
	withLiveNode(t, "it is withdrawn", func(_ *testing.T, n *liveNode) {
		n.pend()
		n.api.Lag(hostKind)
		n.ask("", "")
		n.runCommand("h0")
		n.api.CatchUp()
		n.ends(infrav1.RebootSkippedReason)
	})
	withLiveNode(t, "the machine is deleted", func(_ *testing.T, n *liveNode) {
		n.pend()
		n.deleteMachine(machineNames[0])
		n.runCommand("h0")
		n.ends(infrav1.RebootSkippedReason, "GracefulShutdown")
		n.provision()
		n.ends("")
	})
	withLiveNode(t, "the host is restored", func(t *testing.T, n *liveNode) {
		n.pend()
		n.backUp()
		n.restore()
		n.ends("")
		assert.Equal(t, "1", n.host("h0").Status.Reboot.ObservedRequest)
		n.ask("2", "")
		n.ends(infrav1.HostRebootedReason, "GracefulRestart")
	})
}

func TestOnlyAProvisionedHostIsRebooted(t *testing.T) {
	for _, at := range everyStage {
		if at == ready || at == brandNew {
			continue
		}
		withOneHost(t, fmt.Sprint(at), at, func(t *testing.T, b *oneHost) {
			b.change(func(h *infrav1.PhysicalHost) { h.Spec.Reboot = &infrav1.Reboot{Request: "1"} })
			assert.Equal(t, infrav1.RebootSkippedReason, b.h().RebootOutcome("1").Reason)
			assert.Empty(t, b.pool.commands)
		})
	}
}

func TestARebootIsNeverSentTwice(t *testing.T) {
	withLiveNode(t, "by two replicas", func(_ *testing.T, n *liveNode) {
		n.pend()
		rival := n.pool.commands["h0"]
		n.restart()
		n.pass(n.hosts, "h0")
		// The rival sends its restart between this replica's last read and its write.
		n.api.Admit = func(r memory.Request) memory.Fate {
			if r.Verb == "status" && rival != nil {
				cmd := rival
				rival = nil
				n.contact("h0", cmd)
			}
			return memory.Served
		}
		n.runCommand("h0")
		n.ends(infrav1.HostRebootedReason, "ForceRestart")
	})
	withLiveNode(t, "by a cache that lags", func(_ *testing.T, n *liveNode) {
		n.pend()
		n.api.Lag(hostKind)
		n.runCommand("h0")
		n.restart()
		n.rounds(3)
		n.api.CatchUp()
		n.ends(infrav1.HostRebootedReason, "ForceRestart")
	})
	withLiveNode(t, "after a lost answer", func(_ *testing.T, n *liveNode) {
		n.bmc.SetFault(func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
			if r.Method == http.MethodPost {
				w.WriteHeader(http.StatusBadGateway)
			}
			bmc.ServeHTTP(w, r)
		})
		n.pend()
		n.ends(infrav1.RebootUnconfirmedReason, "ForceRestart")
	})
}

func TestAnInterruptedPowerOnIsFinishedOnce(t *testing.T) {
	for name, fate := range map[string]memory.Fate{"before it was sent": memory.Unanswered, "after it was sent": memory.Served} {
		withLiveNode(t, name, func(t *testing.T, n *liveNode) {
			n.bmc.CutPower()
			n.pend()
			admit, next := n.api.Admit, fate
			n.api.Admit = func(r memory.Request) (now memory.Fate) {
				if r.Verb != "status" {
					return memory.Served
				}
				now, next = next, memory.Refused
				return now
			}
			n.runCommand("h0")
			require.Equal(t, infrav1.RebootInProgressReason, n.rebooted().Reason)
			require.Equal(t, fate == memory.Served, n.bmc.PoweredOn())
			n.api.Admit = admit
			n.restart()
			n.ends(infrav1.HostRebootedReason, "On")
		})
	}
}

func TestTheReasonForMaintenanceEndsWithIt(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.change(func(h *infrav1.PhysicalHost) {
			h.Spec.Maintenance, h.Annotations = true, map[string]string{infrav1.MaintenanceReasonAnnotation: "It hung"}
		})
		assert.Contains(t, b.annotations(), infrav1.MaintenanceReasonAnnotation)
		b.change(func(h *infrav1.PhysicalHost) { h.Spec.Maintenance = false })
		assert.NotContains(t, b.annotations(), infrav1.MaintenanceReasonAnnotation)
	})
}
