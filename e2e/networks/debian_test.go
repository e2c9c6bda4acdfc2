//go:build e2e && long

package networks_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab"
)

// debianTimeout covers a deploy and cloud-init's first boot.
const debianTimeout = 2 * suite.ProvisionTimeout

func readFile(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func readLog(t *testing.T, name string) string {
	logs := t.TempDir()
	require.NoError(t, suite.Lab().SaveLogs(t.Context(), logs))
	return readFile(t, logs, name)
}

// createDebian creates a machine of its host's name. network is its spec.network, as YAML, or empty.
func createDebian(t *testing.T, cfg *envconf.Config, host, network string) {
	manifest, err := suite.Lab().Manifest(t.Context(), lab.Machine{Name: host, Host: host, OS: lab.OSDebian, UserData: readFile(t, "testdata/user-data.yaml")})
	require.NoError(t, err)
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	for _, object := range objects {
		if object.GetKind() == "Beskar7Machine" && network != "" {
			var field map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(network), &field))
			require.NoError(t, unstructured.SetNestedMap(object.Object, field, "spec", "network"))
		}
		require.NoError(t, cfg.Client().Resources().Create(t.Context(), object))
	}
}

// report waits until the OS answers at an address, and returns a file that its user-data have written.
func report(t *testing.T, address, file string) string {
	const get = `import sys, urllib.request as r; print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1], timeout=20).read().decode())`
	return suite.WaitFor(t, suite.ClusterTimeout, func(context.Context) (string, error) {
		out, err := suite.Command(t, "exec", "--", "python3", "-c", get, "http://"+address+":8000/"+file).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, out)
		}
		return string(out), err
	}, func(string) bool { return true })
}

func waitForCloudInit(t *testing.T, host string) {
	suite.WaitForHost(t, debianTimeout, host, func(h lab.Host) bool { return h.State == string(infrav1.StateReady) })
	suite.WaitForConsole(t, host, 0, `Cloud-init v\. \S+ finished .* DataSourceNoCloud`)
}

func waitForMachine(t *testing.T, cfg *envconf.Config, name string, done func(infrav1.Beskar7Machine) bool) infrav1.Beskar7Machine {
	return suite.WaitFor(t, suite.ProvisionTimeout, func(ctx context.Context) (machine infrav1.Beskar7Machine, err error) {
		err = cfg.Client().Resources().Get(ctx, name, cfg.Namespace(), &machine)
		return machine, err
	}, done)
}

func TestAStockImage(t *testing.T) {
	const plain, leased = "host-0", "10.77.1.100"
	const bonded, pooled = "host-1", "10.80.0.57"
	var pool *playedPool
	proxyenv.Test(t, features.New("Debian").Setup(func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		pool = newPlayedPool(t, cfg, "nodes")
		createDebian(t, cfg, plain, "")
		createDebian(t, cfg, bonded, readFile(t, "testdata/network.yaml"))
		return ctx
	}).Assess("waits while its pool is empty", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		waitForMachine(t, cfg, bonded, func(machine infrav1.Beskar7Machine) bool {
			ready := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.InfrastructureReadyCondition)
			return ready != nil && ready.Reason == infrav1.WaitingForIPAddressReason
		})
		pool.allocate(t, bonded, pooled, 24)
		return ctx
	}).Assess("boots through a proxy beside another DHCP server", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.WaitForConsole(t, plain, 0, "inspector: ")
		assert.Contains(t, suite.B7lab(t, 0, "logs", "dhcp"), "52:54:00:b7:01:00 proxy")
		return ctx
	}).Assess("is written from a qcow2 behind a redirect", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		waitForCloudInit(t, plain)
		assert.Regexp(t, `(?s)`+leased+`:\d+ GET /redirect/os/debian.qcow2 302.*`+leased+`:\d+ GET /os/debian.qcow2 20`, readLog(t, "images.log"))
		return ctx
	}).Assess("comes up on its second NIC, which booted, though the first has a link too", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		assert.Regexp(t, `^lo .*\n\S+ +UP +`+leased+`/16 .*\n+$`, report(t, leased, "addresses"))
		assert.Regexp(t, `state DOWN .*\n +link/ether 52:54:00:b7:00:00 `, report(t, leased, "links"))
		return ctx
	}).Assess("answers on a bond and a VLAN, at the pool's address", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		waitForCloudInit(t, bonded)
		assert.Regexp(t, `^lo .*\nnodes@bond0 +UP +`+pooled+`/24 .*\n+$`, report(t, pooled, "addresses"))
		assert.Contains(t, report(t, pooled, "links"), "vlan protocol 802.1Q id 100 ")
		bond := report(t, pooled, "bonds")
		for _, want := range []string{"active-backup", "Permanent HW addr: 52:54:00:b7:01:01", "Permanent HW addr: 52:54:00:b7:02:01"} {
			assert.Contains(t, bond, want)
		}
		machine := waitForMachine(t, cfg, bonded, func(machine infrav1.Beskar7Machine) bool { return len(machine.Status.Addresses) > 0 })
		assert.Contains(t, machine.Status.Addresses, clusterv1.MachineAddress{Type: clusterv1.MachineInternalIP, Address: pooled})
		return ctx
	}).Assess("reaches nothing of the lab from there but its ping", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		assert.Equal(t, "10.80.0.1 answers\n10.77.0.1 is silent\n10.78.0.100 is silent\n10.79.0.10 is silent", strings.TrimSpace(report(t, pooled, "pings")))
		return ctx
	}).Assess("gives the address back once the server is erased and off", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.B7lab(t, 0, "exec", "--", "kubectl", "delete", "machine", bonded, plain, "--wait=false")
		pool.release(t, func() {
			server := suite.Host(t, bonded)
			assert.Equal(t, "Off", server.Power)
			assert.Equal(t, 1, server.Erases)
			assert.Contains(t, suite.Console(t, bonded), "vda is erased")
		})
		suite.WaitForHost(t, suite.ReleaseTimeout, bonded, suite.Released)
		return ctx
	}).Feature())
}
