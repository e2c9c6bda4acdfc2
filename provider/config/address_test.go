package config

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
)

// controlPlaneNode has the files of a template's control plane below a directory of its
// own, and on its PATH only a few tools and an ip that knows one route.
type controlPlaneNode struct {
	t    *testing.T
	root string
	spec map[string]any
}

func render(t *testing.T, template, address string) []*unstructured.Unstructured {
	t.Helper()
	text, err := FS.ReadFile("templates/" + template)
	require.NoError(t, err)
	text, err = objectyaml.Substitute(text, map[string]string{
		"CLUSTER_NAME": "c", "KUBERNETES_VERSION": "v1.34.3", "CONTROL_PLANE_MACHINE_COUNT": "3", "WORKER_MACHINE_COUNT": "1",
		"CONTROL_PLANE_ENDPOINT_HOST": address, "BESKAR7_KEEPALIVED": "true",
		"BESKAR7_INSPECTION_IMAGE_URL": "i", "BESKAR7_TARGET_IMAGE_URL": "u", "BESKAR7_TARGET_IMAGE_DIGEST": "d", "BESKAR7_KUBE_VIP_IMAGE": "v",
	})
	require.NoError(t, err)
	objects, err := objectyaml.Decode(text)
	require.NoError(t, err)
	return objects
}

// kubeadmConfig returns the control plane's own map, not a copy.
func kubeadmConfig(t *testing.T, objects []*unstructured.Unstructured) map[string]any {
	t.Helper()
	require.Equal(t, "KubeadmControlPlane", objects[2].GetKind())
	return objects[2].Object["spec"].(map[string]any)["kubeadmConfigSpec"].(map[string]any)
}

func newControlPlaneNode(t *testing.T, template, address string) controlPlaneNode {
	t.Helper()
	n := controlPlaneNode{t: t, root: t.TempDir(), spec: kubeadmConfig(t, render(t, template, address))}
	for _, file := range n.spec["files"].([]any) {
		n.write(file.(map[string]any)["path"].(string), n.relocate(file.(map[string]any)["content"].(string)))
	}
	n.write("/bin/ip", "#!/bin/sh\ncase $* in *127.0.0.200) echo '127.0.0.200 dev bond0.100 src 127.0.0.5 uid 0';; *) exit 1;; esac\n")
	for _, tool := range []string{"cat", "cut", "mkdir", "sed"} {
		path, err := exec.LookPath(tool)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, n.root+"/bin/"+tool))
	}
	return n
}

func (n controlPlaneNode) relocate(text string) string {
	return strings.NewReplacer("/etc/", n.root+"/etc/", "/run/", n.root+"/run/", "/usr/local/", n.root+"/usr/local/").Replace(text)
}

func (n controlPlaneNode) write(path, content string) {
	n.t.Helper()
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.root+path), 0o700))
	require.NoError(n.t, os.WriteFile(n.root+path, []byte(content), 0o700))
}

// run joins a list of commands into one script that ignores failures, as cloud-init does.
func (n controlPlaneNode) run(list string) string {
	var script strings.Builder
	for _, command := range n.spec[list].([]any) {
		script.WriteString(n.relocate(command.(string)) + "\n")
	}
	cmd := exec.CommandContext(n.t.Context(), "sh", "-c", script.String()+"printf 'goes on'")
	cmd.Env = []string{"PATH=" + n.root + "/bin"}
	output, _ := cmd.CombinedOutput()
	return string(output)
}

func (n controlPlaneNode) kubeVIP() (pod corev1.Pod) {
	n.t.Helper()
	manifest, err := os.ReadFile(n.root + "/etc/kubernetes/manifests/kube-vip.yaml")
	require.NoError(n.t, err)
	objects, err := objectyaml.Decode([]byte(strings.ReplaceAll(string(manifest), n.root, "")))
	require.NoError(n.t, err)
	require.NoError(n.t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[0].Object, &pod, true))
	return pod
}

func TestAnImageWithoutKeepalivedSaysSoAndRunsNoKubeadm(t *testing.T) {
	n := newControlPlaneNode(t, "cluster-template.yaml", "127.0.0.200")
	output := n.run("preKubeadmCommands")
	assert.Contains(t, output, "has no keepalived")
	assert.NotContains(t, output, "goes on")

	n.write("/bin/keepalived", "#!/bin/sh\n")
	assert.Contains(t, n.run("preKubeadmCommands"), "has no curl")

	for _, path := range []string{"/bin/curl", "/bin/systemctl", "/etc/keepalived/keepalived.conf"} {
		n.write(path, "#!/bin/sh\n")
	}
	assert.Equal(t, "goes on", n.run("preKubeadmCommands"))
}

func TestKubeVIPHasSuperAdminRightsOnlyDuringInit(t *testing.T) {
	for config, during := range map[string]string{"kubeadm.yaml": "super-admin.conf", "kubeadm-join-config.yaml": "admin.conf"} {
		n := newControlPlaneNode(t, "cluster-template-kube-vip.yaml", "127.0.0.200")
		n.write("/run/kubeadm/"+config, "")
		require.Equal(t, "goes on", n.run("preKubeadmCommands"))
		pod := n.kubeVIP()
		assert.Equal(t, "/etc/kubernetes/"+during, pod.Spec.Volumes[0].HostPath.Path)
		assert.Subset(t, pod.Spec.Containers[0].Env, []corev1.EnvVar{{Name: "address", Value: "127.0.0.200"}, {Name: "vip_interface", Value: "bond0.100"}})

		require.Equal(t, "goes on", n.run("postKubeadmCommands"))
		pod.Spec.Volumes[0].HostPath.Path = "/etc/kubernetes/admin.conf"
		assert.Equal(t, pod, n.kubeVIP())
	}

	output := newControlPlaneNode(t, "cluster-template-kube-vip.yaml", "api.localhost").run("preKubeadmCommands")
	assert.Contains(t, output, "cannot hold api.localhost")
	assert.NotContains(t, output, "goes on")
}

func TestTheKubeVIPFlavorDiffersOnlyInHoldingTheAddress(t *testing.T) {
	without := func(template string) []*unstructured.Unstructured {
		objects := render(t, template, "127.0.0.200")
		for _, key := range []string{"files", "preKubeadmCommands", "postKubeadmCommands"} {
			delete(kubeadmConfig(t, objects), key)
		}
		return objects
	}
	assert.Equal(t, without("cluster-template.yaml"), without("cluster-template-kube-vip.yaml"))
}
