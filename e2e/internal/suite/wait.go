//go:build e2e

package suite

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"
	"sigs.k8s.io/e2e-framework/pkg/envconf"

	"github.com/beskar7-lab/beskar7/lab"
)

// How long each kind of wait may take: several times what it does without KVM.
const (
	ClusterTimeout   = time.Minute
	ProvisionTimeout = 5 * time.Minute
	ReleaseTimeout   = 3 * time.Minute
	NodeTimeout      = 25 * time.Minute
	CommandTimeout   = 35 * time.Minute
)

// Within is the option for wait.For. A long wait polls less often, which leaves the
// processor to the VMs.
func Within(timeout time.Duration) wait.Option {
	return func(o *wait.Options) {
		o.Timeout, o.Interval, o.Immediate = timeout, 200*time.Millisecond, true
		if timeout >= NodeTimeout {
			o.Interval = 10 * time.Second
		}
	}
}

// WaitFor is wait.For for what the Kubernetes client cannot read. It retries errors, and
// returns the value that done accepts or fails with the last one.
func WaitFor[T any](t testing.TB, timeout time.Duration, read func(context.Context) (T, error), done func(T) bool) (last T) {
	t.Helper()
	var readErr error
	err := wait.For(func(ctx context.Context) (bool, error) {
		var value T
		if value, readErr = read(ctx); readErr == nil {
			last = value
		}
		return readErr == nil && done(value), nil
	}, Within(timeout))
	require.NoError(t, err, "last error: %v\nlast value: %+v", readErr, last)
	return last
}

// WaitForHost waits until done accepts what the lab sees of a host.
func WaitForHost(t *testing.T, timeout time.Duration, name string, done func(lab.Host) bool) {
	t.Helper()
	WaitFor(t, timeout, func(ctx context.Context) (lab.Host, error) { return readHost(ctx, name) }, done)
}

// Released says whether a host is free and off.
func Released(host lab.Host) bool {
	return host.State == "Available" && host.Consumer == "" && host.Power == "Off"
}

// WaitForConsole returns a host's console from an offset on, once that matches a pattern.
func WaitForConsole(t testing.TB, host string, offset int, pattern string) string {
	t.Helper()
	return WaitFor(t, ProvisionTimeout, func(ctx context.Context) (string, error) {
		text, err := readConsole(ctx, host)
		return text[min(offset, len(text)):], err
	}, regexp.MustCompile(pattern).MatchString)
}

// WaitForFile waits until a file that a program writes matches a pattern.
func WaitForFile(t *testing.T, timeout time.Duration, path, pattern string) {
	t.Helper()
	WaitFor(t, timeout, func(context.Context) (string, error) {
		text, err := os.ReadFile(path)
		return string(text), err
	}, regexp.MustCompile(pattern).MatchString)
}

// WaitForCluster waits until a workload cluster has so many Machines, each Running with a
// Ready Node on the host that its provider ID names, and no pod is failing. Only kubectl
// inside the lab can reach that cluster, so it returns the flag that points kubectl there.
func (s Shell) WaitForCluster(t *testing.T, cfg *envconf.Config, name string, size int) string {
	began := time.Now()
	var machines clusterv1.MachineList
	err := wait.For(conditions.New(cfg.Client().Resources(cfg.Namespace())).ResourceListMatchN(&machines, size, func(machine k8s.Object) bool {
		return len(machines.Items) == size && machine.(*clusterv1.Machine).Status.Phase == "Running"
	}, resources.WithLabelSelector(clusterv1.ClusterNameLabel+"="+name)), Within(NodeTimeout))
	require.NoError(t, err, s.Run(t, "kubectl get machines"))
	t.Logf("%d Machines are Running after %.0f s", size, time.Since(began).Seconds())
	s.Run(t, "clusterctl get kubeconfig "+name+" > workload.kubeconfig")
	const workload = "--kubeconfig=workload.kubeconfig"
	s.Run(t, "kubectl "+workload+" wait nodes --all --for=condition=Ready --timeout=10m")
	for _, machine := range machines.Items {
		node := machine.Status.NodeRef.Name
		assert.Equal(t, "b7://default/"+node, s.Run(t, "kubectl "+workload+" get node "+node+" --output=jsonpath={.spec.providerID}"))
		assert.Equal(t, machine.Spec.InfrastructureRef.Name, Host(t, node).Consumer)
	}
	s.WaitForPods(t, workload, "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns")
	t.Logf("its pods are ready after %.0f s", time.Since(began).Seconds())
	return workload
}

// WaitForPods waits until all of a cluster's pods are ready, the named ones among them.
func (s Shell) WaitForPods(t *testing.T, flags string, names ...string) {
	var pods corev1.PodList
	WaitFor(t, NodeTimeout, func(context.Context) (notReady []string, err error) {
		out, err := s.output(t, "kubectl get pods --all-namespaces --output=json "+flags)
		if pods = (corev1.PodList{}); err == nil {
			err = json.Unmarshal([]byte(out), &pods)
		}
		missing := slices.Clone(names)
		for _, pod := range pods.Items {
			containers := pod.Status.ContainerStatuses
			if pod.Status.Phase != corev1.PodRunning || len(containers) == 0 || slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return !c.Ready }) {
				notReady = append(notReady, pod.Name)
			}
			missing = slices.DeleteFunc(missing, func(name string) bool { return strings.HasPrefix(pod.Name, name+"-") })
		}
		return append(notReady, missing...), err
	}, func(notReady []string) bool { return len(notReady) == 0 })
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			// On an emulated CPU, a program may miss a deadline of its own while the control plane starts.
			assert.LessOrEqual(t, container.RestartCount, int32(2), "%s keeps restarting: %v", pod.Name, container.LastTerminationState.Terminated)
			if container.RestartCount > 0 {
				t.Logf("%s has restarted %d times", pod.Name, container.RestartCount)
			}
		}
	}
}
