package token

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=delete
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts,verbs=get

// isLeftover reports whether nothing keeps a Secret but another host of this name. Kubernetes
// should collect it, but can miss an owner that is replaced around an outage of the API server.
func isLeftover(secret *corev1.Secret, host *infrav1.PhysicalHost) bool {
	if len(secret.OwnerReferences) != 1 || len(secret.Finalizers) > 0 {
		return false
	}
	owner := secret.OwnerReferences[0]
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	return kind.Group == infrav1.GroupVersion.Group && kind.Kind == infrav1.PhysicalHostKind && owner.Name == host.Name && owner.UID != host.UID
}

// deleteLeftover returns a conflict if host is itself the earlier one, as a cache may show it.
func (s Store) deleteLeftover(ctx context.Context, secret *corev1.Secret, host *infrav1.PhysicalHost) error {
	latest := &infrav1.PhysicalHost{}
	if err := s.Live.Get(ctx, client.ObjectKeyFromObject(host), latest); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the host: %w", err)
	}
	if latest.UID != host.UID {
		return apierrors.NewConflict(corev1.Resource("secrets"), secret.Name, errors.New("its host was replaced"))
	}
	if err := s.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the token Secret of an earlier host of this name: %w", err)
	}
	return nil
}
