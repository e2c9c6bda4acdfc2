// Package accesstest gives the credential policy Secrets to read in tests.
package accesstest

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// Secrets returns a reader that can get these Secrets, and do nothing else. It
// costs nothing to make, whereas the fake client loads every Kubernetes schema.
func Secrets(secrets ...*corev1.Secret) client.Reader {
	return interceptor.NewClient(nil, interceptor.Funcs{
		Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
			for _, secret := range secrets {
				if client.ObjectKeyFromObject(secret) == key {
					secret.DeepCopyInto(into.(*corev1.Secret))
					return nil
				}
			}
			return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
		},
	})
}
