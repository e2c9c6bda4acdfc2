package deploy

import (
	"context"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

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
