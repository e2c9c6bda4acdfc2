package deploy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/provider/config"
	"github.com/beskar7-lab/beskar7/vms"
)

func find[T any](t *testing.T, objects []*unstructured.Unstructured, kind string) (found T) {
	t.Helper()
	for _, object := range objects {
		if object.GetKind() == kind {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &found))
			return found
		}
	}
	require.FailNow(t, "no "+kind)
	return found
}

const controllerManifest = `kind: Deployment
spec: {template: {spec: {containers: [{image: remote, livenessProbe: {}, args: [--leader-elect, "--gates=A=${GATE_A:=true},B=${GATE_B:=false}"]}]}}}
---
---
kind: Certificate
metadata: {namespace: system}
spec: {secretName: serving, dnsNames: [hook.system.svc, hook.system.svc.cluster.local]}
---
kind: Issuer
---
kind: ValidatingWebhookConfiguration
webhooks: [{clientConfig: {}}, {clientConfig: {}}]
`

func TestClusterAPIRunsWithoutCertManager(t *testing.T) {
	objects, err := controller{tool: "local"}.adapt([]byte(controllerManifest))
	require.NoError(t, err)
	var kinds []string
	for _, object := range objects {
		kinds = append(kinds, object.GetKind())
	}
	assert.Equal(t, []string{"Deployment", "ValidatingWebhookConfiguration", "Secret"}, kinds)

	container := find[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec.Containers[0]
	assert.Equal(t, "b7lab.local/local:dev", container.Image)
	assert.Equal(t, []string{"--gates=A=true,B=false"}, container.Args)
	assert.Nil(t, container.LivenessProbe)

	secret := find[corev1.Secret](t, objects, "Secret")
	assert.Equal(t, "system/serving", secret.Namespace+"/"+secret.Name)
	served, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
	require.NoError(t, err)
	webhooks := find[admissionv1.ValidatingWebhookConfiguration](t, objects, "ValidatingWebhookConfiguration").Webhooks
	require.Len(t, webhooks, 2)
	for _, webhook := range webhooks {
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM(webhook.ClientConfig.CABundle))
		_, err := served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "hook.system.svc"})
		assert.NoError(t, err)
	}

	_, err = controller{}.adapt([]byte("kind: Namespace"))
	assert.ErrorContains(t, err, "no Certificate")
}

func TestOnlyTheControlPlaneControllerResyncsOften(t *testing.T) {
	var often []string
	for _, c := range controllers {
		objects, err := c.adapt([]byte(controllerManifest))
		require.NoError(t, err)
		if slices.Contains(find[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec.Containers[0].Args, "--sync-period=30s") {
			often = append(often, c.tool)
		}
	}
	assert.Equal(t, []string{tools.CAPIControlPlane}, often)
}

func TestProviderKeepsItsShippedRestrictions(t *testing.T) {
	kubectl := filepath.Join(cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), "../../../../bin/tools"), "kubectl")
	require.FileExists(t, kubectl, "run the tests with make test")
	objects, err := renderProvider(t.Context(), kubectl, config.FS, network.LoadBalancerAddress(1), "http://images.invalid/inspector", vms.TCG)
	require.NoError(t, err)

	deployment := find[appsv1.Deployment](t, objects, "Deployment")
	assert.Equal(t, Manager.String(), deployment.Namespace+"/"+deployment.Name)
	container := deployment.Spec.Template.Spec.Containers[0]
	assert.Equal(t, images.Manager, container.Image)
	assert.Subset(t, container.Args, []string{
		"--bootstrap-url-base=https://10.79.0.11:8082", "--netboot-bind-address=:8083", "--netboot-allowed-cidrs=10.77.0.0/16",
		"--inspector-kernel-args=" + vms.SteadyKernelArgs, "--inspector-image-url=http://images.invalid/inspector",
	})
	assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
	assert.True(t, *deployment.Spec.Template.Spec.SecurityContext.RunAsNonRoot)
}

func TestAwaitTimesOutWithTheLastRealError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		err := await(t.Context(), func(ctx context.Context) error {
			if asked++; asked < 3 {
				return errors.New("image missing")
			}
			<-ctx.Done()
			return ctx.Err()
		})
		assert.EqualError(t, err, "not ready after 3m0s: image missing")
	})
}

func TestAPodThatKeepsCrashingIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{crashing(0)}}}
		pod.Name = "manager"
		err := await(t.Context(), func(context.Context) error {
			pod.Status.ContainerStatuses[0].RestartCount++
			return whyNotReady(pod)
		})
		assert.EqualError(t, err, "pod manager keeps ending with status 2")
		assert.EqualValues(t, maxRestarts, pod.Status.ContainerStatuses[0].RestartCount)
	})
}
