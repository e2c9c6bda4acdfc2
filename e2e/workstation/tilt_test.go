//go:build e2e && long

package workstation_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var ownenv = suite.NewEnvironment(suite.UseLab(ownLab), suite.CheckInvariants)

// leader differs for each process of the manager.
func leader(t *testing.T) string {
	holder := kubectl(t, "get", "leases", "--namespace=capb7-system", "--output=jsonpath={.items[0].spec.holderIdentity}")
	require.NotEmpty(t, holder)
	return holder
}

func managerPod(t *testing.T, field string) string {
	return kubectl(t, "get", "pods", "--namespace=capb7-system", "--field-selector=status.phase=Running",
		"--output=jsonpath={.items[*].spec.containers[0]."+field+"}")
}

// askScript sends its second argument to a port on the loopback, and prints the start of the answer.
const askScript = `import socket, sys
s = socket.create_connection(("127.0.0.1", int(sys.argv[1])), 30)
try:
    s.sendall(sys.argv[2].encode())
    print(s.recv(4096).decode(errors="replace") or "hung up")
except ConnectionError:
    print("hung up")`

// assertOwnerOnly waits until a port answers the owner, and checks that it hangs up on another user.
func assertOwnerOnly(t *testing.T, port, request, answer string) {
	t.Helper()
	ask := []string{"/usr/bin/python3", "-I", "-c", askScript, port, request}
	suite.WaitFor(t, suite.ClusterTimeout, func(context.Context) (string, error) {
		out, err := suite.Exec(t, ask...).CombinedOutput()
		return string(out), err
	}, func(out string) bool { return strings.Contains(out, answer) })
	assert.Equal(t, "hung up\n", run(t, asNobody(ask...)...))
}

func TestAnotherUserCannotUseTilt(t *testing.T) {
	var tilt *session
	ownenv.Test(t, features.New("a shared machine").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		tilt = tiltUp(t, tree(suite.Checkout()), "status")
		tilt.waitForOutput(t, "status", "host-0")
		return ctx
	}).Assess("the UI answers the owner, and no other user", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		assertOwnerOnly(t, tilt.port, "GET /api/view HTTP/1.0\r\n\r\n", "200 OK")
		return ctx
	}).Assess("the owner's tilt commands reach it", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		for command, want := range map[string]string{"get uiresources": "host-0", "trigger status": "Successfully triggered"} {
			cmd := inLabShell(t, strings.Fields("tilt "+command+" --port "+tilt.port)...)
			cmd.Env = tilt.env
			assert.Contains(t, suite.Run(t, 0, cmd), want)
		}
		tilt.quit()
		return ctx
	}).Assess("a Tilt that everyone could reach deploys nothing", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		cmd := ownDirectories(t, inLabShell(t, "timeout", "1m", suite.Checkout("bin", "tools", "tilt"), "ci", "--port=0"))
		cmd.Dir = suite.Checkout()
		out := suite.Run(t, 1, cmd)
		assert.Contains(t, out, "Every user of this machine can reach this Tilt, so nothing is deployed")
		assert.Contains(t, out, "make tilt")
		return ctx
	}).Feature())
}

// TestTilt is one session of a developer, so each assessment needs those before it.
func TestTilt(t *testing.T) {
	sources := copyTree(t)
	var tilt *session
	ownenv.Test(t, features.New("tilt up").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		tilt = tiltUp(t, sources)
		tilt.waitForFirstBuilds(t)
		return ctx
	}).Assess("the resources are in groups", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		get := func(name string) resource {
			return tilt.waitForResource(t, suite.ClusterTimeout, name, func(resource) bool { return true })
		}
		for name, group := range map[string]string{"manager": "provider", "host-1": "lab", "make test": "tests", "bmc-hung": "tests"} {
			assert.Contains(t, get(name).Metadata.Labels, group, name)
		}
		assert.Empty(t, get("cycle").Status.BuildHistory, "a scenario waits for its click")
		return ctx
	}).Assess("the next boot has a saved inspector", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		tilt.waitForBuild(t, "inspector", sources.save(t, inspectorMessage, "freshly saved"), "ok")
		suite.B7lab(t, 0, "hold", "host-0", "50")
		tilt.press(t, "host-0", "Provision")
		suite.WaitForHost(t, suite.ProvisionTimeout, "host-0", func(host lab.Host) bool { return strings.Contains(host.Waiting, "its download is held") })
		assert.Contains(t, suite.B7lab(t, 0, "logs", "console", "host-0"), "] freshly saved")
		tilt.waitForOutput(t, "host-0", "inspector: .* freshly saved")
		tilt.waitForOutput(t, "status", "host-0: its download is held")
		return ctx
	}).Assess("a compile error leaves the old manager at work", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		old := leader(t)
		tilt.waitForBuild(t, "manager", sources.save(t, hostMessage, "noSuchName"), "error")
		tilt.waitForOutput(t, "manager", filepath.Base(hostMessage.file)+":.* undefined: noSuchName")

		tilt.press(t, "host-0", "Kill BMC")
		kubectl(t, "wait", "physicalhost/host-0", "--for=condition=RedfishConnectionReady=False", "--timeout=2m")
		assert.Equal(t, old, leader(t))
		return ctx
	}).Assess("a saved provider takes over in the middle of a deploy", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		old, saved := leader(t), sources.save(t, hostMessage, `"freshly-saved"`)
		waitForMessage(t, "host-1", "freshly-saved")
		tilt.waitForBuild(t, "manager", saved, "ok")
		assert.NotEqual(t, old, leader(t))
		require.Equal(t, "Deploying", suite.Host(t, "host-0").State)

		tilt.press(t, "host-0", "Heal") // It ends the hold too.
		suite.WaitForConsole(t, "host-0", 0, "(?m)^tiny: ready$")
		host := suite.Host(t, "host-0")
		assert.Equal(t, "Ready", host.State)
		assert.Equal(t, 2, host.Boots, "one to inspect, one into the OS")
		assert.True(t, host.BMCHealthy)
		return ctx
	}).Assess("a saved API type reaches the CRD, and then the manager", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		old := leader(t)
		tilt.waitForBuild(t, "manager", sources.save(t, hostField, "Shelves []string `json:\"shelves,omitempty\"`"), "ok")
		assert.Equal(t, `["top"]`, kubectl(t, "patch", "physicalhost/host-1", "--type=merge", `--patch={"spec": {"shelves": ["top"]}}`,
			"--output=jsonpath={.spec.shelves}"))
		assert.Contains(t, run(t, "cat", sources.path("api/v1beta2/zz_generated.deepcopy.go")), "in.Shelves")
		assert.NotEqual(t, old, leader(t))
		return ctx
	}).Assess("a saved RBAC marker reaches the role", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		tilt.waitForBuild(t, "manager", sources.save(t, rbacMarker, "groups=example.com,resources=shelves,verbs=get"), "ok")
		assert.Contains(t, kubectl(t, "get", "clusterrole/capb7-manager", "--output=yaml"), "- shelves")
		return ctx
	}).Assess("the settings reach the manager", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		saved := time.Now()
		require.NoError(t, os.WriteFile(sources.path("tilt-settings.yaml"), []byte("managerFlags:\r\n- --bmc-poll-interval=77s\r\n"), 0o644))
		tilt.waitForBuild(t, "manager", saved, "ok")
		assert.Contains(t, managerPod(t, "args"), "--bmc-poll-interval=77s")
		return ctx
	}).Assess("Release frees the host", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		require.Contains(t, kubectl(t, "get", "machines", "--output=name"), "on-host-0")
		tilt.press(t, "host-0", "Release")
		suite.WaitForHost(t, suite.ProvisionTimeout, "host-0", suite.Released)
		tilt.waitForOutput(t, "host-0", "✓ Releasing host-0")
		assert.NotContains(t, kubectl(t, "get", "clusters,machines,secrets", "--output=name"), "on-host-0")
		return ctx
	}).Assess("Inspect and Erase boot the free host", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		for button, state := range map[string]string{"Inspect": "Inspecting", "Erase": "Cleaning"} {
			tilt.press(t, "host-0", button)
			suite.WaitForHost(t, suite.ClusterTimeout, "host-0", func(host lab.Host) bool { return host.State == state && host.Power == "On" })
			suite.WaitForHost(t, suite.ProvisionTimeout, "host-0", suite.Released)
		}
		return ctx
	}).Assess("Delve answers the owner, and no other user", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		saved, port := time.Now(), freePort(t)
		require.NoError(t, os.WriteFile(sources.path("tilt-settings.yaml"), []byte("managerFlags: [--bmc-poll-interval=77s]\ndelvePort: "+port+"\n"), 0o644))
		tilt.waitForBuild(t, "manager", saved, "ok")
		assertOwnerOnly(t, port, `{"method": "RPCServer.IsMulticlient", "params": [{}], "id": 1}`, `"IsMulticlient":true`)
		return ctx
	}).Assess("tilt down brings the lab's own manager back", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		tilt.quit()
		down := ownDirectories(t, inLabShell(t, "tilt", "down"))
		down.Dir = string(sources)
		suite.Run(t, 0, down)
		assert.Equal(t, `["/manager"]`, managerPod(t, "command"))
		assert.NotContains(t, managerPod(t, "args"), "77s")
		return ctx
	}).Feature())
}

func TestTiltDeploysToNoOtherCluster(t *testing.T) {
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method, r.URL)
		http.NotFound(w, r)
	}))
	defer cluster.Close()
	// Tilt trusts a kind cluster, and a user's own may have the name of the lab's.
	for _, name := range []string{"kind-kind", lab.MgmtCluster} {
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{current-context: %[1]s,
  contexts: [{name: %[1]s, context: {cluster: %[1]s}}], clusters: [{name: %[1]s, cluster: {server: %[2]q}}]}`, name, cluster.URL), 0o600))
		cmd := ownDirectories(t, suite.Exec(t, "timeout", "1m", suite.Checkout("bin", "tools", "tilt"), "ci", "--port=0"))
		cmd.Dir = suite.Checkout()
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig, "B7LAB_NAME="+suite.LabName, "TILT_CLOUD_ADDRESS=localhost:0", "TILT_DISABLE_ANALYTICS=true")
		out := suite.Run(t, 1, cmd)
		assert.Contains(t, out, `The context "`+name+`" is not that of a running lab, so nothing is deployed`)
		assert.Contains(t, out, "make tilt")
	}
}
