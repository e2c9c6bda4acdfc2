package deploy

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/images"
)

// ClusterAPI deploys Cluster API's core controller from its own manifest, and
// returns when its webhooks answer.
func (t Target) ClusterAPI(ctx context.Context, manifestPath string) error {
	manifest, err := os.ReadFile(manifestPath)
	if err != nil {
		return err
	}
	objects, err := adaptClusterAPI(manifest, images.CAPICore)
	if err != nil {
		return fmt.Errorf("%s: %w; delete the file and run make setup", manifestPath, err)
	}
	if err := t.install(ctx, objects); err != nil {
		return err
	}
	key := client.ObjectKey{Namespace: "capi-system", Name: "capi-controller-manager"}
	if err := t.awaitDeployment(ctx, "cluster-api", key); err != nil {
		return err
	}
	// A ready pod is not yet behind its Service.
	return await(ctx, func(ctx context.Context) error {
		probe := &clusterv1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "probe-"},
			Spec: clusterv1.ClusterSpec{InfrastructureRef: clusterv1.ContractVersionedObjectReference{
				APIGroup: infrav1.GroupVersion.Group, Kind: "Beskar7Cluster", Name: "probe",
			}},
		}
		return t.Client.Create(ctx, probe, client.DryRunAll)
	})
}

// variableWithDefault matches clusterctl's ${NAME:=default}.
var variableWithDefault = regexp.MustCompile(`\$\{\w+:=([^}]*)\}`)

// adaptClusterAPI does for a Cluster API manifest what clusterctl and
// cert-manager would: it gives variables their defaults, issues the webhook's
// certificate and tells every webhook's callers to trust it.
func adaptClusterAPI(manifest []byte, image string) ([]*unstructured.Unstructured, error) {
	decoded, err := objectyaml.Decode(variableWithDefault.ReplaceAll(manifest, []byte("$1")))
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	var secret *unstructured.Unstructured
	for _, object := range decoded {
		if object.GetKind() == "Certificate" {
			if secret, err = issue(object); err != nil {
				return nil, err
			}
		}
	}
	if secret == nil {
		return nil, fmt.Errorf("no Certificate among its %d objects", len(decoded))
	}
	caBundle := child(secret.Object, "data")["tls.crt"]

	for _, object := range decoded {
		switch object.GetKind() {
		case "Certificate", "Issuer":
			continue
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
				container["image"], container["imagePullPolicy"] = image, "Never"
				if probe := child(container, "readinessProbe"); probe != nil {
					// Ready within a second of being so, and as slow as before to be unready.
					probe["periodSeconds"], probe["failureThreshold"] = int64(1), int64(30)
				}
			}
		}
		objects = append(objects, object)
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
