//go:build e2e

package suite

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// NodeTimeout is several times what a Kubernetes node takes without KVM.
const NodeTimeout = 25 * time.Minute

// Shell runs command lines as a user would under b7lab exec, in a directory of its own.
type Shell struct {
	test *testing.T
	Dir  string
}

// NewShell returns a Shell for one test.
func NewShell(t *testing.T) Shell { return Shell{test: t, Dir: t.TempDir()} }

// Run returns the standard output of a line that must succeed.
func (s Shell) Run(t require.TestingT, line string) string {
	cmd := Command(s.test, "exec", "--", "bash", "-e", "-o", "pipefail", "-c", line)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = s.Dir, &stderr
	// clusterctl must not find the developer's own settings.
	cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+filepath.Join(s.Dir, "config"))
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", line, stderr.String())
	return strings.TrimSpace(string(out))
}

// Get decodes what a kubectl get prints.
func (s Shell) Get(t require.TestingT, into any, args string) {
	require.NoError(t, json.Unmarshal([]byte(s.Run(t, "kubectl get --output=json "+args)), into))
}

// Await is Eventually for checks that start programs, and so look less often.
func (s Shell) Await(timeout time.Duration, check func(*assert.CollectT)) {
	s.test.Helper()
	require.EventuallyWithT(s.test, check, timeout, 10*time.Second)
}

// AwaitCluster waits until a workload cluster has so many Machines, each Running with a
// Ready Node on the host that its provider ID names, and no pod is failing. It
// returns the flag that points kubectl at the cluster.
func (s Shell) AwaitCluster(name string, size int) string {
	t, began := s.test, time.Now()
	var machines clusterv1.MachineList
	s.Await(NodeTimeout, func(t *assert.CollectT) {
		machines = clusterv1.MachineList{}
		s.Get(t, &machines, "machines --selector="+clusterv1.ClusterNameLabel+"="+name)
		assert.Len(t, machines.Items, size)
		for _, machine := range machines.Items {
			assert.Equal(t, "Running", machine.Status.Phase, machine.Name)
		}
	})
	t.Logf("%d Machines are Running after %.0f s", size, time.Since(began).Seconds())
	s.Run(t, "clusterctl get kubeconfig "+name+" > workload.kubeconfig")
	const workload = "--kubeconfig=workload.kubeconfig"
	s.Run(t, "kubectl "+workload+" wait nodes --all --for=condition=Ready --timeout=10m")
	for _, machine := range machines.Items {
		var node corev1.Node
		s.Get(t, &node, workload+" node "+machine.Status.NodeRef.Name)
		assert.Equal(t, "b7://default/"+node.Name, node.Spec.ProviderID)
		assert.Equal(t, machine.Spec.InfrastructureRef.Name, Host(t, node.Name).Consumer)
	}
	s.AwaitPods(workload, "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns")
	t.Logf("its pods are ready after %.0f s", time.Since(began).Seconds())
	return workload
}

// AwaitPods waits until all of a cluster's pods are ready, the named ones among them.
func (s Shell) AwaitPods(flags string, names ...string) {
	var pods corev1.PodList
	s.Await(NodeTimeout, func(t *assert.CollectT) {
		pods = corev1.PodList{}
		s.Get(t, &pods, flags+" pods --all-namespaces")
		ready := ""
		for _, pod := range pods.Items {
			assert.Equal(t, corev1.PodRunning, pod.Status.Phase, pod.Name)
			for _, container := range pod.Status.ContainerStatuses {
				if assert.True(t, container.Ready, pod.Name) {
					ready += " " + pod.Name
				}
			}
		}
		for _, name := range names {
			assert.Contains(t, ready, " "+name+"-")
		}
	})
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			// On an emulated CPU, a program may miss a deadline of its own while the control plane starts.
			assert.LessOrEqual(s.test, container.RestartCount, int32(2), "%s keeps restarting: %v", pod.Name, container.LastTerminationState.Terminated)
			if container.RestartCount > 0 {
				s.test.Logf("%s has restarted %d times", pod.Name, container.RestartCount)
			}
		}
	}
}

// AsRoot returns a command line that runs as root.
func AsRoot(args ...string) []string {
	if os.Geteuid() != 0 {
		return append([]string{"sudo"}, args...)
	}
	return args
}
