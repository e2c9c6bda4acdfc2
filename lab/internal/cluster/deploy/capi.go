package deploy

import (
	"context"
	"debug/buildinfo"
	"encoding/base64"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Parts is a set of Cluster API's controllers.
type Parts int

// The parts.
const (
	Core Parts = 1 << iota
	KubeadmProviders
)

// controller is one of Cluster API's controllers.
type controller struct {
	part     Parts
	tool     string
	provider provider
	// probe is an object that its webhook defaults or validates.
	probe string
	// args are added to those of its manifest.
	args []any
}

var controllers = []controller{
	{
		part:     Core,
		tool:     tools.CAPICore,
		provider: provider{"cluster-api", "CoreProvider", "cluster-api"},
		probe:    `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: Beskar7Cluster, name: probe}}}`,
	},
	{
		part:     KubeadmProviders,
		tool:     tools.CAPIBootstrap,
		provider: provider{"bootstrap-kubeadm", "BootstrapProvider", "kubeadm"},
		probe:    `{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfig, spec: {format: cloud-config}}`,
	},
	{
		part:     KubeadmProviders,
		tool:     tools.CAPIControlPlane,
		provider: provider{"control-plane-kubeadm", "ControlPlaneProvider", "kubeadm"},
		probe:    `{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, spec: {template: {spec: {kubeadmConfigSpec: {format: cloud-config}}}}}`,
		// A node that comes back loses its "unreachable" taint some seconds after it is Ready.
		// This controller sees that only at its next resync, by default up to ten minutes later.
		args: []any{"--sync-period=30s"},
	},
}

// ClusterAPI deploys Cluster API's controllers from their own
// manifests, and returns when their webhooks answer.
func (t Target) ClusterAPI(ctx context.Context, bin tools.Dir, parts Parts) error {
	build, err := buildinfo.ReadFile(bin.Path(tools.CAPICore))
	if err != nil {
		return fmt.Errorf("%w; %s", err, bin.Remedy())
	}
	all, ctx := errgroup.WithContext(ctx)
	for _, c := range controllers {
		if c.part&parts != 0 {
			all.Go(func() error { return t.deployController(ctx, bin, c, build.Main.Version) })
		}
	}
	return all.Wait()
}

func (t Target) deployController(ctx context.Context, bin tools.Dir, c controller, version string) error {
	path := bin.Path(tools.Manifests(c.tool))
	manifest, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	objects, err := c.adapt(manifest)
	if err != nil {
		return fmt.Errorf("%s: %w; %s", path, err, bin.Remedy())
	}
	if err := t.install(ctx, c.provider.register(objects, version)); err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "Deployment" {
			if err := t.awaitDeployment(ctx, c.provider.label, client.ObjectKeyFromObject(object)); err != nil {
				return err
			}
		}
	}
	// A pod is ready a moment before its Service routes to it.
	return await(ctx, func(ctx context.Context) error {
		probe := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(c.probe), &probe.Object); err != nil {
			return permanentError{err}
		}
		probe.SetNamespace(metav1.NamespaceDefault)
		probe.SetGenerateName("probe-")
		return t.Client.Create(ctx, probe, client.DryRunAll)
	})
}

// adapt does for the controller's manifest what clusterctl and
// cert-manager would: it gives variables their values, issues the webhook's
// certificate and tells every webhook's callers to trust it.
func (c controller) adapt(manifest []byte) ([]*unstructured.Unstructured, error) {
	manifest, err := objectyaml.Substitute(manifest, map[string]string{"CLUSTER_TOPOLOGY": "true"})
	if err != nil {
		return nil, err
	}
	objects, err := objectyaml.Decode(manifest)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(objects, ofKind("Certificate"))
	if i < 0 {
		return nil, fmt.Errorf("no Certificate among its %d objects", len(objects))
	}
	secret, err := issue(objects[i])
	if err != nil {
		return nil, err
	}
	caBundle := child(secret.Object, "data")["tls.crt"]

	objects = slices.DeleteFunc(objects, ofKind("Certificate", "Issuer"))
	for _, object := range objects {
		switch object.GetKind() {
		case "CustomResourceDefinition":
			if config := child(object.Object, "spec", "conversion", "webhook", "clientConfig"); config != nil {
				config["caBundle"] = caBundle
			}
		case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
			for _, webhook := range children(object.Object, "webhooks") {
				child(webhook, "clientConfig")["caBundle"] = caBundle
			}
		case "Deployment":
			for _, container := range children(child(object.Object, "spec", "template", "spec"), "containers") {
				container["image"], container["imagePullPolicy"] = images.Controller(c.tool), "IfNotPresent"
				// There is one replica. Beside busy VMs it could miss a lease or a probe, and
				// each restart would hold up every Machine.
				args, _ := container["args"].([]any)
				container["args"] = slices.DeleteFunc(slices.Concat(args, c.args), func(arg any) bool { return arg == "--leader-elect" })
				delete(container, "livenessProbe")
				if probe := child(container, "readinessProbe"); probe != nil {
					// Notice readiness within a second, but still allow 30 seconds of failures.
					probe["periodSeconds"], probe["failureThreshold"] = int64(1), int64(30)
				}
			}
		}
	}
	return append(objects, secret), nil
}

// issue returns the Secret that a cert-manager Certificate asks for.
func issue(certificate *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	names, _, _ := unstructured.NestedStringSlice(certificate.Object, "spec", "dnsNames")
	if len(names) == 0 {
		return nil, fmt.Errorf("the Certificate %s has no dnsNames", certificate.GetName())
	}
	chain, key, err := cert.GenerateSelfSignedCertKey(names[0], nil, names[1:])
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
		"metadata": map[string]any{"namespace": certificate.GetNamespace(), "name": child(certificate.Object, "spec")["secretName"]},
		"data":     map[string]any{"tls.crt": base64.StdEncoding.EncodeToString(chain), "tls.key": base64.StdEncoding.EncodeToString(key)},
	}}, err
}

func ofKind(kinds ...string) func(*unstructured.Unstructured) bool {
	return func(object *unstructured.Unstructured) bool { return slices.Contains(kinds, object.GetKind()) }
}

// child returns the object at a path, not a copy of it, or nil.
func child(object map[string]any, path ...string) map[string]any {
	for _, field := range path {
		object, _ = object[field].(map[string]any)
	}
	return object
}

// children returns the objects in a list field.
func children(object map[string]any, field string) []map[string]any {
	var objects []map[string]any
	list, _ := object[field].([]any)
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			objects = append(objects, item)
		}
	}
	return objects
}

const (
	// clusterctlLabel marks what clusterctl manages, and the CRDs whose objects it moves.
	clusterctlLabel = "clusterctl.cluster.x-k8s.io"
	// MoveLabel makes clusterctl move an object that nothing owns.
	MoveLabel = clusterctlLabel + "/move"
)

// Inventory installs the CRD in which clusterctl looks up a cluster's providers.
func (t Target) Inventory(ctx context.Context, bin tools.Dir) error {
	manifest, err := os.ReadFile(bin.Path(tools.Manifests(tools.Clusterctl)))
	if err != nil {
		return err
	}
	objects, err := objectyaml.Decode(manifest)
	if err != nil {
		return err
	}
	return Apply(ctx, t.Client, objects)
}

// provider is how clusterctl knows a controller.
type provider struct{ label, kind, name string }

// register labels a provider's objects and adds its inventory entry, as clusterctl
// init would.
func (p provider) register(objects []*unstructured.Unstructured, version string) []*unstructured.Unstructured {
	entry := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": clusterctlLabel + "/v1alpha3", "kind": "Provider", "providerName": p.name, "type": p.kind, "version": version,
	}}
	entry.SetName(p.label)
	entry.SetLabels(map[string]string{clusterctlLabel + "/core": "inventory"})
	objects = append(objects, entry)
	for _, object := range objects {
		if object.GetKind() == "Namespace" {
			entry.SetNamespace(object.GetName())
		}
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{clusterctlLabel: "", clusterv1.ProviderNameLabel: p.label}))
	}
	return objects
}
