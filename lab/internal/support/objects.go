package support

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// resources are all that is read of a cluster. None is meant to hold a secret.
var resources = []schema.GroupVersionResource{
	infrav1.GroupVersion.WithResource("physicalhosts"),
	infrav1.GroupVersion.WithResource("beskar7machines"),
	infrav1.GroupVersion.WithResource("beskar7clusters"),
	clusterv1.GroupVersion.WithResource("clusters"),
	clusterv1.GroupVersion.WithResource("machines"),
	corev1.SchemeGroupVersion.WithResource("pods"),
	corev1.SchemeGroupVersion.WithResource("events"),
}

// Objects returns a management cluster's objects by resource: with an error,
// those that it could still read.
func Objects(ctx context.Context, config *rest.Config) (map[string][]any, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	objects := map[string][]any{}
	var failures error
	for i, resource := range resources {
		list, err := client.Resource(resource).List(ctx, metav1.ListOptions{})
		if status := apierrors.APIStatus(nil); errors.As(err, &status) {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", resource.Resource, err))
			continue
		} else if err != nil {
			return objects, errors.Join(failures, fmt.Errorf("%s: the API server does not answer: %w", names(resources[i:]), err))
		}
		objects[resource.Resource] = []any{}
		for _, object := range list.Items {
			object.SetManagedFields(nil)
			annotations := object.GetAnnotations()
			maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.Contains(key, "last-applied") })
			object.SetAnnotations(annotations)
			objects[resource.Resource] = append(objects[resource.Resource], object.Object)
		}
	}
	return objects, failures
}

func names(resources []schema.GroupVersionResource) string {
	var names []string
	for _, resource := range resources {
		names = append(names, resource.Resource)
	}
	return strings.Join(names, ", ")
}
