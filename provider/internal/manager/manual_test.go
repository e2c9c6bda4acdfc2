package manager_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/config"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

var (
	yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	// An overlay begins with a comment that names its file.
	overlayName = regexp.MustCompile(`^# ([\w-]+)/kustomization.yaml\n`)
)

// manualExamples returns the YAML of docs/operate: manifests by page, and overlays by directory.
func manualExamples(t *testing.T) (manifests, overlays map[string]string) {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(env.Root, "docs", "operate", "*.md"))
	require.NoError(t, err)
	manifests, overlays = map[string]string{}, map[string]string{}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			if name := overlayName.FindStringSubmatch(block[1]); name != nil {
				overlays[name[1]] = block[1]
			} else {
				manifests[filepath.Base(page)] += "---\n" + block[1]
			}
		}
	}
	require.NotEmpty(t, manifests)
	require.NotEmpty(t, overlays)
	return manifests, overlays
}

// tryCreate stores nothing, so no manager of another test dials an example's address.
func tryCreate(t *testing.T, namespace string, obj client.Object) error {
	t.Helper()
	obj.SetNamespace(namespace)
	return env.Client.Create(t.Context(), obj, client.DryRunAll, client.FieldValidation("Strict"))
}

func TestManualsManifestsAreAccepted(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	require.NoError(t, err)
	capi := strings.TrimSpace(string(out))
	_, err = envtest.InstallCRDs(env.Config, envtest.CRDInstallOptions{ErrorIfPathMissing: true, MaxTime: timeout, Paths: []string{
		capi + "/core/config/crd/bases/cluster.x-k8s.io_machinedeployments.yaml",
		capi + "/core/config/crd/bases/cluster.x-k8s.io_machinehealthchecks.yaml",
		capi + "/bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml",
	}})
	require.NoError(t, err)

	namespace := env.Namespace(t)
	manifests, _ := manualExamples(t)
	for page, manifest := range manifests {
		objects, err := objectyaml.Decode([]byte(manifest))
		require.NoError(t, err, page)
		for _, obj := range objects {
			assert.NoError(t, tryCreate(t, namespace, obj), "%s: %s %s", page, obj.GetKind(), obj.GetName())
		}
	}
}

// It is not parallel, because parsing flags sets a variable of controller-runtime.
func TestManualsOverlaysGiveAManagerThatStarts(t *testing.T) {
	checkout, namespace := t.TempDir(), env.Namespace(t)
	require.NoError(t, os.CopyFS(filepath.Join(checkout, "provider", "config"), config.FS))
	_, overlays := manualExamples(t)
	for directory, overlay := range overlays {
		require.NoError(t, os.Mkdir(filepath.Join(checkout, directory), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(checkout, directory, "kustomization.yaml"), []byte(overlay), 0o600))
	}
	for directory := range overlays {
		rendered, err := config.RenderDir(t.Context(), filepath.Join(env.Tools, "kubectl"), filepath.Join(checkout, directory))
		require.NoError(t, err, directory)
		deployment := deploymentIn(t, rendered)
		require.NoError(t, tryCreate(t, namespace, deployment.DeepCopy()), directory)
		container := deployment.Spec.Template.Spec.Containers[0]
		assert.Equal(t, "registry.example.com/beskar7-manager:v0.1.0", container.Image, directory)
		_, err = manager.ParseFlags(container.Args, t.Output(), t.Output())
		assert.NoError(t, err, directory)
	}
}
