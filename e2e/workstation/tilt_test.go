//go:build e2e && long

package workstation_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// leader differs for each process of the manager.
func leader(t *testing.T) string {
	return kubectl(t, "get", "leases", "--namespace=capb7-system", "--output=jsonpath={.items[0].spec.holderIdentity}")
}

func managerPod(t *testing.T, field string) string {
	return kubectl(t, "get", "pods", "--namespace=capb7-system", "--field-selector=status.phase=Running",
		"--output=jsonpath={.items[*].spec.containers[0]."+field+"}")
}

func awaitHost(t *testing.T, check func(*assert.CollectT, lab.Host)) {
	t.Helper()
	suite.Eventually(t, suite.ProvisionTimeout, func(t *assert.CollectT) { check(t, suite.Host(t, "host-0")) })
}

// TestTilt is one sitting of a developer, so each step needs those before it.
func TestTilt(t *testing.T) {
	suite.UseLab(t, ownLab)
	suite.Watch(t)
	sources := copyTree(t)
	tilt := tiltUp(t, sources)
	step := func(name string, do func(t *testing.T, began time.Time)) {
		if !t.Failed() {
			t.Run(name, func(t *testing.T) { do(t, time.Now()) })
		}
	}

	step("it starts, with its resources in groups", func(t *testing.T, _ time.Time) {
		tilt.awaitFirstBuilds(t)
		for name, group := range map[string]string{"manager": "provider", "host-1": "lab", "make test": "tests", "bmc-hung": "tests"} {
			assert.Contains(t, tilt.resource(t, name).Metadata.Labels, group, name)
		}
		assert.Empty(t, tilt.resource(t, "cycle").Status.BuildHistory, "a scenario waits for its click")
	})
	step("the next boot has a saved inspector", func(t *testing.T, began time.Time) {
		sources.save(t, "inspector-image/cmd/inspector/main.go", `"loading drivers"`, `"freshly saved"`)
		tilt.awaitBuild(t, "inspector", began, "ok")
		suite.B7lab(t, 0, "hold", "host-0", "50")
		tilt.press(t, "host-0", "Provision")
		awaitHost(t, func(t *assert.CollectT, host lab.Host) { assert.Contains(t, host.Waiting, "its download is held") })
		assert.Contains(t, suite.B7lab(t, 0, "logs", "console", "host-0"), "] freshly saved")
		tilt.awaitOutput(t, "host-0", "inspector: .* freshly saved")
		tilt.awaitOutput(t, "status", "host-0: its download is held")
	})
	step("a compile error leaves the old manager at work", func(t *testing.T, began time.Time) {
		old := leader(t)
		sources.saveMessage(t, "noSuchName")
		tilt.awaitBuild(t, "manager", began, "error")
		tilt.awaitOutput(t, "manager", "lifecycle.go:.* undefined: noSuchName")

		tilt.press(t, "host-0", "Kill BMC")
		kubectl(t, "wait", "physicalhost/host-0", "--for=condition=RedfishConnectionReady=False", "--timeout=2m")
		assert.Equal(t, old, leader(t))
	})
	step("a saved provider takes over in the middle of a deploy", func(t *testing.T, began time.Time) {
		old := leader(t)
		sources.saveMessage(t, `"freshly-saved"`)
		awaitMessage(t, "host-1", "freshly-saved")
		tilt.awaitBuild(t, "manager", began, "ok")
		assert.NotEqual(t, old, leader(t))
		require.Equal(t, "Deploying", suite.Host(t, "host-0").State)

		tilt.press(t, "host-0", "Heal") // It ends the hold too.
		awaitHost(t, func(t *assert.CollectT, _ lab.Host) { assert.Contains(t, suite.Console(t, "host-0"), "tiny: ready") })
		host := suite.Host(t, "host-0")
		assert.Equal(t, "Ready", host.State)
		assert.Equal(t, 2, host.Boots, "one to inspect, one into the OS")
		assert.True(t, host.BMCHealthy)
	})
	step("a saved API type reaches the CRD, and then the manager", func(t *testing.T, began time.Time) {
		old := leader(t)
		const spec = "type PhysicalHostSpec struct {\n"
		sources.save(t, "api/v1beta2/physicalhost.go", spec, spec+"\t// +optional\n\tShelves []string `json:\"shelves,omitempty\"`\n")
		tilt.awaitBuild(t, "manager", began, "ok")
		assert.Equal(t, `["top"]`, kubectl(t, "patch", "physicalhost/host-1", "--type=merge", `--patch={"spec": {"shelves": ["top"]}}`,
			"--output=jsonpath={.spec.shelves}"))
		deepCopy, err := os.ReadFile(sources.path("api/v1beta2/zz_generated.deepcopy.go"))
		require.NoError(t, err)
		assert.Contains(t, string(deepCopy), "in.Shelves")
		assert.NotEqual(t, old, leader(t))
	})
	step("a saved RBAC marker reaches the role", func(t *testing.T, began time.Time) {
		const marker = "// +kubebuilder:rbac:"
		sources.save(t, "provider/internal/controller/host/controller.go", marker, marker+"groups=example.com,resources=shelves,verbs=get\n"+marker)
		tilt.awaitBuild(t, "manager", began, "ok")
		assert.Contains(t, kubectl(t, "get", "clusterrole/capb7-manager", "--output=yaml"), "- shelves")
	})
	step("the settings reach the manager", func(t *testing.T, began time.Time) {
		require.NoError(t, os.WriteFile(sources.path("tilt-settings.yaml"), []byte("managerFlags:\r\n- --bmc-poll-interval=77s\r\n"), 0o644))
		tilt.awaitBuild(t, "manager", began, "ok")
		assert.Contains(t, managerPod(t, "args"), "--bmc-poll-interval=77s")
	})
	step("Release frees the host", func(t *testing.T, _ time.Time) {
		tilt.press(t, "host-0", "Release")
		awaitHost(t, func(t *assert.CollectT, host lab.Host) { assert.Equal(t, "Available Off", host.State+" "+host.Power) })
		tilt.awaitOutput(t, "host-0", "✓ Releasing host-0")
		assert.NotContains(t, kubectl(t, "get", "clusters,machines,secrets", "--output=name"), "on-host-0")
	})
	step("tilt down brings the lab's own manager back", func(t *testing.T, _ time.Time) {
		tilt.quit()
		down := ownDirectories(t, inLabShell(t, "tilt", "down"))
		down.Dir = string(sources)
		expect(t, 0, down)
		assert.Equal(t, `["/manager"]`, managerPod(t, "command"))
		assert.NotContains(t, managerPod(t, "args"), "77s")
	})
}

func TestTiltDeploysToNoOtherCluster(t *testing.T) {
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method, r.URL)
		http.NotFound(w, r)
	}))
	defer cluster.Close()
	// Tilt trusts a kind cluster, and a user's own may have the name of the lab's.
	for _, context := range []string{"kind-kind", lab.MgmtCluster} {
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{current-context: %[1]s,
  contexts: [{name: %[1]s, context: {cluster: %[1]s}}], clusters: [{name: %[1]s, cluster: {server: %[2]q}}]}`, context, cluster.URL), 0o600))
		cmd := ownDirectories(t, command(t, "timeout", "1m", suite.Checkout("bin", "tools", "tilt"), "ci", "--port=0"))
		cmd.Dir = suite.Checkout()
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig, "B7LAB_NAME="+suite.LabName, "TILT_CLOUD_ADDRESS=localhost:0", "TILT_DISABLE_ANALYTICS=true")
		out := expect(t, 1, cmd)
		assert.Contains(t, out, `The context "`+context+`" is not that of a running lab, so nothing is deployed`)
		assert.Contains(t, out, "make tilt")
	}
}
