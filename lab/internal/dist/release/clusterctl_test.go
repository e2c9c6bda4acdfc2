package release

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/config"
)

// No manager runs here, so nothing dials the addresses in these tests.
func TestTheRealClusterctl(t *testing.T) {
	// clusterctl reads the directory's path as a URL, with variables in it.
	root := filepath.Join(t.TempDir(), `a "b" #1 100% ${c}`)
	write(t, root, "v0.3.1", smallInputs(t))
	m := startManagement(t)
	m.configure(t, contents(t, root)[ConfigFile])

	t.Run("generate provider", m.generatesTheProvider)
	require.True(t, t.Run("init", m.installsTheProvider))
	t.Run("generate cluster", func(t *testing.T) {
		m.generatesACluster(t, "", "Cluster", "Beskar7Cluster", "KubeadmControlPlane", "MachineDeployment",
			"KubeadmConfigTemplate", "Beskar7MachineTemplate", "Beskar7MachineTemplate")
	})
	t.Run("generate cluster with kube-vip", func(t *testing.T) {
		m.generatesACluster(t, " --flavor kube-vip", "Cluster", "Beskar7Cluster", "KubeadmControlPlane", "MachineDeployment",
			"KubeadmConfigTemplate", "Beskar7MachineTemplate", "Beskar7MachineTemplate")
	})
	t.Run("generate cluster from the class", func(t *testing.T) {
		m.generatesACluster(t, " --flavor topology", "Cluster", "ClusterClass", "Beskar7ClusterTemplate",
			"KubeadmControlPlaneTemplate", "KubeadmConfigTemplate", "Beskar7MachineTemplate")
	})
	t.Run("upgrade", func(t *testing.T) {
		write(t, root, "v0.5.0", smallInputs(t))
		m.configure(t, contents(t, root)[ConfigFile])
		m.upgradesTheProvider(t)
	})
	t.Run("delete, and init again", m.reinstallsTheProvider)
	t.Run("only true starts keepalived", m.startsKeepalivedOnRequest)
}

func (m management) generatesTheProvider(t *testing.T) {
	const command = "generate provider --infrastructure beskar7"
	manifest := m.clusterctl(t, nil, command)
	assert.Contains(t, string(manifest), "- --netboot-bind-address=\n")
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	var namespaces []string
	for _, obj := range objects {
		if obj.GetKind() == "Namespace" {
			namespaces = append(namespaces, obj.GetName())
		}
	}
	assert.Equal(t, []string{"capb7-system"}, namespaces)

	assert.NotContains(t, string(m.clusterctl(t, nil, command+" --target-namespace metal")), "capb7-system")
	assertDocumented(t, m.clusterctl(t, nil, command+" --describe"), "install.md")
}

var siteVariables = []string{
	"BESKAR7_BOOTSTRAP_URL_BASE=https://127.0.0.2:8082", "BESKAR7_NETBOOT_BIND_ADDRESS=:8083", "BESKAR7_NETBOOT_ALLOWED_CIDRS=127.0.2.0/24",
}

func (m management) installsTheProvider(t *testing.T) {
	m.clusterctl(t, siteVariables, "init --infrastructure beskar7 --bootstrap - --control-plane - --target-namespace metal")
	m.assertInstalled(t, "v0.3.1")

	// clusterctl move carries only the kinds that have its label.
	crds := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinitionList"}}
	require.NoError(t, m.List(t.Context(), crds, client.HasLabels{"clusterctl.cluster.x-k8s.io"},
		client.MatchingLabels{"cluster.x-k8s.io/provider": "infrastructure-beskar7"}))
	shipped, err := config.FS.ReadDir("crd/bases")
	require.NoError(t, err)
	assert.Len(t, crds.Items, len(shipped)+1, "and the one that refuses host pools")
}

func (m management) upgradesTheProvider(t *testing.T) {
	// DHCP pins the CA in this Secret, which the manager makes.
	certificates := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "metal", Name: "capb7-certificates"}}
	require.NoError(t, m.Create(t.Context(), certificates))

	m.clusterctl(t, siteVariables, "upgrade apply --infrastructure beskar7:v0.5.0")
	m.assertInstalled(t, "v0.5.0")
	assert.NoError(t, m.Get(t.Context(), client.ObjectKeyFromObject(certificates), certificates))
}

func (m management) reinstallsTheProvider(t *testing.T) {
	m.clusterctl(t, nil, "delete --infrastructure beskar7")
	err := m.Get(t.Context(), client.ObjectKey{Namespace: "metal", Name: "capb7-controller-manager"}, &appsv1.Deployment{})
	require.True(t, apierrors.IsNotFound(err), err)

	// No controller here removes the namespace in which the first init tried cert-manager.
	var probe corev1.Namespace
	require.NoError(t, m.Get(t.Context(), client.ObjectKey{Name: "cert-manager-test"}, &probe))
	probe.Spec.Finalizers = nil
	require.NoError(t, m.SubResource("finalize").Update(t.Context(), &probe))

	m.clusterctl(t, siteVariables, "init --infrastructure beskar7:v0.3.1 --target-namespace metal")
	m.assertInstalled(t, "v0.3.1")
	assert.NoError(t, m.Get(t.Context(), client.ObjectKey{Namespace: "metal", Name: "capb7-certificates"}, &corev1.Secret{}))
}

func (m management) assertInstalled(t *testing.T, version string) {
	t.Helper()
	var deployment appsv1.Deployment
	require.NoError(t, m.Get(t.Context(), client.ObjectKey{Namespace: "metal", Name: "capb7-controller-manager"}, &deployment))
	assert.Equal(t, "infrastructure-beskar7", deployment.Labels["cluster.x-k8s.io/provider"])
	pod := deployment.Spec.Template.Spec
	require.Len(t, pod.Containers, 1)
	assert.Equal(t, "manager", pod.Containers[0].Name)
	assert.Equal(t, "registry.example.com/team/manager:"+version, pod.Containers[0].Image)
	assert.Subset(t, pod.Containers[0].Args, []string{
		"--bootstrap-url-base=https://127.0.0.2:8082", "--netboot-bind-address=:8083", "--netboot-allowed-cidrs=127.0.2.0/24",
	})

	var everywhere rbacv1.ClusterRoleBinding
	var atHome rbacv1.RoleBinding
	require.NoError(t, m.Get(t.Context(), client.ObjectKey{Name: "capb7-manager"}, &everywhere))
	require.NoError(t, m.Get(t.Context(), client.ObjectKey{Namespace: "metal", Name: "capb7-manager"}, &atHome))
	account := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "metal", Name: pod.ServiceAccountName}}
	assert.Equal(t, account, everywhere.Subjects)
	assert.Equal(t, account, atHome.Subjects)
}

func clusterVariables(keepalived string) []string {
	return []string{
		"KUBERNETES_VERSION=v1.34.3", "CONTROL_PLANE_ENDPOINT_HOST=127.0.0.200", "BESKAR7_KEEPALIVED=" + keepalived,
		"BESKAR7_INSPECTION_IMAGE_URL=http://127.0.0.2/inspector", "BESKAR7_TARGET_IMAGE_URL=http://127.0.0.2/os.raw",
		"BESKAR7_KUBE_VIP_IMAGE=registry.example.com/kube-vip:v1.0.4",
		"BESKAR7_TARGET_IMAGE_DIGEST=sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
	}
}

// generatesACluster names no provider, so clusterctl must find it in its inventory.
func (m management) generatesACluster(t *testing.T, flavor string, wantKinds ...string) {
	command := "generate cluster site-1" + flavor
	assertDocumented(t, m.clusterctl(t, nil, command+" --list-variables"), "clusters.md")

	manifest := m.clusterctl(t, clusterVariables("true"), command+" --control-plane-machine-count 3 --worker-machine-count 2")
	assert.NotContains(t, string(manifest), "${")
	assert.Contains(t, string(manifest), "{{ ds.meta_data.provider_id }}")
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	var kinds []string
	for _, obj := range objects {
		kinds = append(kinds, obj.GetKind())
		assert.NoError(t, m.Create(t.Context(), obj, client.DryRunAll, client.FieldValidation("Strict")), obj.GetKind())
	}
	assert.ElementsMatch(t, wantKinds, kinds)
}

// startsKeepalivedOnRequest runs the node's command, with echo in place of the script that it calls.
func (m management) startsKeepalivedOnRequest(t *testing.T) {
	const script = "/usr/local/sbin/share-address"
	// A node must not run the value: yes would never end.
	for value, want := range map[string]string{"true": "127.0.0.200\n", "false": "", "": "", "pwd": ""} {
		objects, err := objectyaml.Decode(m.clusterctl(t, clusterVariables(value), "generate cluster site-1"))
		require.NoError(t, err)
		var commands []string
		for _, obj := range objects {
			found, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "kubeadmConfigSpec", "preKubeadmCommands")
			commands = append(commands, slices.DeleteFunc(found, func(c string) bool { return !strings.Contains(c, script) })...)
		}
		require.Len(t, commands, 1)
		output, err := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(commands[0], script, "echo")).CombinedOutput()
		require.NoError(t, err)
		assert.Equal(t, want, string(output), value)
	}
}

var listedVariable = regexp.MustCompile(`(?m)^\s+- ([A-Z][A-Z0-9_]+)\b`)

// assertDocumented checks that a page of the manual has each variable that clusterctl lists.
func assertDocumented(t *testing.T, listing []byte, page string) {
	t.Helper()
	text := filetest.Read(t, "../../../../docs/operate", page)
	variables := listedVariable.FindAllSubmatch(listing, -1)
	require.NotEmpty(t, variables, string(listing))
	for _, found := range variables {
		assert.True(t, strings.Contains(text, "\n| `"+string(found[1])+"` |"), "docs/operate/%s lacks %s", page, found[1])
	}
}
