//go:build e2e

// Package cluster_test runs Kubernetes on a lab's server, and moves it between two
// management clusters with the real clusterctl. Each test can run alone. In their
// order, the move goes to a provider that clusterctl has installed from a release.
package cluster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{Clusters: 2}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

// TestClusterctlInit replaces the target's provider with that of make release.
func TestClusterctlInit(t *testing.T) {
	const (
		onTarget = " --config clusterctl.yaml --kubeconfig-context target"
		kubectl  = "kubectl --context target --namespace capb7-system "
		service  = " service capb7-controller-manager "
	)
	sh, release := suite.Shell(t.TempDir()), t.TempDir()
	testenv.Test(t, features.New("a release").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.Run(t, 0, suite.Exec(t, "make", "-C", suite.Checkout(), "release", "OUT="+release, "MACOS=false"))
		t.Setenv("RELEASE", release)
		sh.Run(t, `cd "$RELEASE"/infrastructure-beskar7/v0.1.0 && sha256sum --check checksums.txt`)
		sh.UseRepository(t, release, lab.TargetCluster)
		return ctx
	}).Assess("installs, and its template is accepted", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		address := sh.Run(t, kubectl+"get"+service+"--output jsonpath={.status.loadBalancer.ingress[0].ip}")
		// The CA goes too, so the lab's DHCP will have to learn another.
		sh.Run(t, "clusterctl delete --infrastructure beskar7"+onTarget+"\n"+kubectl+"wait pods --all --for=delete\n"+kubectl+"delete secret capb7-certificates")
		assert.Empty(t, sh.Run(t, kubectl+"get deployments --output name"))

		sh.Run(t, "export BESKAR7_BOOTSTRAP_URL_BASE=https://"+address+":8082 BESKAR7_NETBOOT_BIND_ADDRESS=:8083 BESKAR7_NETBOOT_ALLOWED_CIDRS=10.77.0.0/16\n"+
			`export BESKAR7_INSPECTOR_IMAGE_URL="$BESKAR7_INSPECTION_IMAGE_URL"`+"\n"+
			"clusterctl init --infrastructure beskar7 --wait-providers"+onTarget)
		// The lab has no load balancer to set the address.
		sh.Run(t, kubectl+"patch"+service+`--subresource status --type merge --patch '{"status": {"loadBalancer": {"ingress": [{"ip": "`+address+`"}]}}}'`)
		sh.WaitForPods(t, "--context=target", "capb7")

		created := sh.Run(t, "clusterctl generate cluster site --target-namespace default"+onTarget+" | kubectl --context target apply --dry-run=server -f -")
		assert.Contains(t, created, "kubeadmcontrolplane.controlplane.cluster.x-k8s.io/site created")
		return ctx
	}).Feature())
}
