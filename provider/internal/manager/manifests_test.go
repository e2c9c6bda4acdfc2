package manager_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/config"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

func kustomize(t *testing.T, directory string) []byte {
	t.Helper()
	rendered, err := config.Render(t.Context(), filepath.Join(env.Tools, "kubectl"), config.FS, "resources: [config/"+directory+"]")
	require.NoError(t, err)
	return rendered
}

// deploymentIn returns the manager's Deployment, which has one container.
func deploymentIn(t *testing.T, manifest []byte) *appsv1.Deployment {
	t.Helper()
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	deployment := &appsv1.Deployment{}
	for _, obj := range objects {
		if obj.GetKind() == "Deployment" {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, deployment, true))
		}
	}
	require.Len(t, deployment.Spec.Template.Spec.Containers, 1)
	return deployment
}

func TestEmbeddedManifestsApply(t *testing.T) {
	objects, err := objectyaml.Decode(kustomize(t, "default"))
	require.NoError(t, err)

	crdLabels := map[string]map[string]string{}
	for _, obj := range objects {
		assert.Equal(t, "infrastructure-beskar7", obj.GetLabels()["cluster.x-k8s.io/provider"], obj.GetName())
		if obj.GetKind() == "CustomResourceDefinition" {
			assert.Contains(t, obj.GetLabels(), "clusterctl.cluster.x-k8s.io", obj.GetName())
			crdLabels[obj.GetName()] = obj.GetLabels()
		}
		require.NoError(t, env.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj),
			client.FieldOwner("test"), client.ForceOwnership), "%s %s", obj.GetKind(), obj.GetName())
	}
	require.Len(t, crdLabels, 8)
	assert.Contains(t, crdLabels["beskar7remediationtemplates."+infrav1.GroupVersion.Group], "clusterctl.cluster.x-k8s.io/move", "nothing owns such a template")
	for name, got := range crdLabels {
		if name == "physicalhosts."+infrav1.GroupVersion.Group {
			assert.Contains(t, got, "clusterctl.cluster.x-k8s.io/move-hierarchy")
		} else if name != "physicalhostpools."+infrav1.GroupVersion.Group {
			assert.Equal(t, "v1beta2", got["cluster.x-k8s.io/v1beta2"], name)
		}
	}

	key := client.ObjectKey{Namespace: testenv.ManagerNamespace, Name: "capb7-controller-manager"}
	deployment, service := &appsv1.Deployment{}, &corev1.Service{}
	require.NoError(t, env.Client.Get(t.Context(), key, deployment))
	require.NoError(t, env.Client.Get(t.Context(), key, service))
	template := deployment.Spec.Template
	container := template.Spec.Containers[0]

	assert.True(t, labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(template.Labels)))
	assert.Equal(t, corev1.ServiceExternalTrafficPolicyLocal, service.Spec.ExternalTrafficPolicy)
	for _, port := range service.Spec.Ports {
		assert.Contains(t, container.Ports, corev1.ContainerPort{Name: port.TargetPort.StrVal, ContainerPort: port.Port, Protocol: corev1.ProtocolTCP})
	}
	assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
	_, err = manager.ParseFlags(container.Args, t.Output(), t.Output())
	assert.NoError(t, err)

	// The namespace enforces the restricted Pod Security Standard.
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: template.Spec}
	assert.NoError(t, env.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
	pod.Spec.SecurityContext = nil
	assert.ErrorContains(t, env.Client.Create(t.Context(), pod, client.DryRunAll), "restricted")
}

// It is not parallel, because parsing flags sets a variable of controller-runtime.
func TestClusterctlsVariablesGiveAManagerThatStarts(t *testing.T) {
	components := kustomize(t, "clusterctl")
	options := func(variables map[string]string) manager.Options {
		rendered, err := objectyaml.Substitute(components, variables)
		require.NoError(t, err)
		deployment := deploymentIn(t, rendered)
		args := deployment.Spec.Template.Spec.Containers[0].Args
		for i := range args {
			// As the kubelet does.
			args[i] = strings.ReplaceAll(args[i], "$(POD_NAMESPACE)", deployment.Namespace)
		}
		parsed, err := manager.ParseFlags(args, t.Output(), t.Output())
		require.NoError(t, err)
		return parsed
	}

	defaults := options(nil)
	assert.Equal(t, manager.DefaultOptions().BootstrapURLBase, defaults.BootstrapURLBase)
	assert.Equal(t, manager.DefaultOptions().Timeouts, defaults.Timeouts)
	assert.False(t, defaults.NodeProviderID)
	assert.Empty(t, defaults.NetbootBindAddress)
	assert.Empty(t, defaults.NetbootAllowedCIDRs)

	set := options(map[string]string{
		"BESKAR7_BOOTSTRAP_URL_BASE":    "https://127.0.0.2:8082",
		"BESKAR7_NETBOOT_BIND_ADDRESS":  "[::]:8083 \r",
		"BESKAR7_NETBOOT_ALLOWED_CIDRS": "127.0.1.0/24, 127.0.2.0/24",

		"BESKAR7_INSPECTION_TIMEOUT": "25m", "BESKAR7_DEPLOYMENT_TIMEOUT": "1h", "BESKAR7_CLEANING_TIMEOUT": "35m",
		"BESKAR7_ENABLE_NODE_PROVIDER_ID": "true",
	})
	assert.Equal(t, "https://127.0.0.2:8082", set.BootstrapURLBase)
	assert.Equal(t, "[::]:8083", set.NetbootBindAddress)
	assert.Len(t, set.NetbootAllowedCIDRs, 2)
	assert.Equal(t, run.Timeouts{Inspection: 25 * time.Minute, Deployment: time.Hour, Cleaning: 35 * time.Minute}, set.Timeouts)
	assert.True(t, set.NodeProviderID)
}

func TestRolesGrantNoMoreThanNeeded(t *testing.T) {
	t.Parallel()
	ours := infrav1.GroupVersion.Group
	for _, action := range []authorizationv1.ResourceAttributes{
		{Verb: "deletecollection", Resource: "secrets"},
		{Verb: "list", Resource: "configmaps"},
		{Verb: "get", Resource: "pods"},
		{Verb: "create", Resource: "events", Namespace: "kube-system"},
		{Verb: "create", Group: ours, Resource: "physicalhosts"},
		{Verb: "delete", Group: ours, Resource: "beskar7machines"},
		{Verb: "create", Group: "cluster.x-k8s.io", Resource: "machines"},
		{Verb: "patch", Group: "controlplane.cluster.x-k8s.io", Resource: "kubeadmcontrolplanes"},
		{Verb: "delete", Group: "cluster.x-k8s.io", Resource: "machines"},
		{Verb: "create", Group: "coordination.k8s.io", Resource: "leases", Namespace: "kube-system"},
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: testenv.ManagerNamespace, Name: "other"},
	} {
		allowed, err := env.ManagerMay(t.Context(), action)
		require.NoError(t, err)
		assert.False(t, allowed, "%s %s", action.Verb, action.Resource)
	}
}
