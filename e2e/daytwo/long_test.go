//go:build e2e && long

package daytwo_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

func TestRehearsals(t *testing.T) {
	for _, name := range []string{"failover", "upgrade", "remediation", "pivot"} {
		t.Run(name, func(t *testing.T) { rehearse(t, name) })
	}
}

func TestFaultsOfANode(t *testing.T)    { rehearse(t, "testdata/faults.yaml") }
func TestAFailedDiskOfAVM(t *testing.T) { rehearse(t, "testdata/disk-failed.yaml") }
func TestHostReuse(t *testing.T)        { rehearse(t, "testdata/reuse.yaml") }

// released is a commit of the provider that users have.
const released = "34fdd7b"

func TestALiveCluster(t *testing.T) {
	sh, repository := suite.Shell(t.TempDir()), t.TempDir()
	const (
		kubectl = "kubectl --namespace capb7-system "
		// The lab has no load balancer to set the address.
		setAddress = kubectl + `patch service capb7-controller-manager --subresource status --type merge --patch '{"status": {"loadBalancer": {"ingress": [{"ip": "10.79.0.10"}]}}}'`
		variables  = `export BESKAR7_BOOTSTRAP_URL_BASE=https://10.79.0.10:8082 BESKAR7_NETBOOT_BIND_ADDRESS=:8083 BESKAR7_NETBOOT_ALLOWED_CIDRS=10.77.0.0/16
			export BESKAR7_INSPECTOR_IMAGE_URL="$BESKAR7_INSPECTION_IMAGE_URL"` + "\n"
	)
	var workload string
	testenv.Test(t, features.New("under the released provider").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.Run(t, 0, suite.Exec(t, "make", "-C", suite.Checkout(), "release", "OUT="+repository, "VERSION=v0.2.0", "MACOS=false"))
		inNode := filepath.Join(filepath.Dir(suite.Lab().Kubeconfig()), "dev", "reload")
		suite.Run(t, 0, suite.Exec(t, "bash", "testdata/released.sh", released, t.TempDir(), repository, inNode))
		sh.UseRepository(t, repository, lab.MgmtCluster)
		sh.Run(t, `kubectl delete physicalhosts --all
			clusterctl delete --config clusterctl.yaml --infrastructure beskar7 --include-crd
			`+kubectl+"wait pods --all --for=delete")
		sh.Run(t, variables+"clusterctl init --config clusterctl.yaml --infrastructure beskar7:v0.1.0 --wait-providers --wait-provider-timeout 90\n"+setAddress)
		suite.B7lab(t, 0, "up")
		require.NotContains(t, sh.Run(t, "kubectl get crds --output=name"), "beskar7remediations")
		return ctx
	}).Assess("starts", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		sh.Run(t, "b7lab example cluster --sim --workers 1 | kubectl apply -f -")
		workload = sh.WaitForCluster(t, cfg, "example", 2)
		return ctx
	}).Assess("cannot touch the machine, even from a privileged pod", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		probe, err := os.ReadFile("testdata/probe.yaml")
		require.NoError(t, err)
		t.Setenv("PROBE", string(probe))
		assert.Equal(t, "pod: nothing\nnode: nothing", sh.Run(t, `k="kubectl `+workload+`"
			image=$($k --namespace kube-system get pods --selector component=etcd --output 'jsonpath={.items[0].spec.containers[0].image}')
			echo "${PROBE/IMAGE/$image}" | $k apply -f - >&2
			$k wait pod/probe --for=jsonpath={.status.phase}=Succeeded --timeout=3m >&2
			$k logs probe
			$k delete pod probe >&2`))
		return ctx
	}).Assess("is left alone by clusterctl upgrade", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		const nodes = " get nodes --output 'jsonpath={range .items[*]}{.metadata.name} {.status.nodeInfo.bootID}{\"\\n\"}{end}'"
		before := sh.Run(t, "kubectl "+workload+nodes)
		sh.Run(t, variables+"clusterctl upgrade apply --config clusterctl.yaml --infrastructure beskar7:v0.2.0 --wait-providers --wait-provider-timeout 90\n"+setAddress)
		require.NotContains(t, sh.Run(t, kubectl+"get deployments --output=yaml"), "hostPath", "the released manager still runs")
		require.Contains(t, sh.Run(t, "kubectl get crds --output=name"), "beskar7remediations")

		// By the time it has provisioned another host, the new manager has seen the old ones.
		sh.Run(t, "kubectl scale machinedeployment example-workers --replicas 2")
		sh.WaitForCluster(t, cfg, "example", 3)
		after := sh.Run(t, "kubectl "+workload+nodes)
		for line := range strings.Lines(before) {
			assert.Contains(t, after, strings.TrimSpace(line))
			assert.Equal(t, "Ready", suite.Host(t, strings.Fields(line)[0]).State)
		}
		return ctx
	}).Assess("frees its hosts when it is deleted", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		sh.Run(t, "kubectl delete cluster example --timeout=10m")
		for n := range 6 {
			suite.WaitForHost(t, suite.ReleaseTimeout, fmt.Sprint("sim-", n), suite.Released)
		}
		return ctx
	}).Feature())
}
