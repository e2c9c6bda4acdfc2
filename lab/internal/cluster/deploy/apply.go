// Package deploy puts Cluster API, the provider and the lab's hosts into a cluster.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// NewClient returns a client that knows the kinds that the lab works with.
func NewClient(config *rest.Config) (client.Client, error) { return newClient(config, time.Minute) }

// NewWatcher returns such a client without a request timeout.
func NewWatcher(config *rest.Config) (client.WithWatch, error) { return newClient(config, 0) }

func newClient(config *rest.Config, timeout time.Duration) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme),
		clusterv1.AddToScheme(scheme), infrav1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandler = -1, timeout, rest.NoWarnings{}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// Apply applies objects in order. Consecutive CRDs are applied in parallel, because
// the API server is slow to accept each.
func Apply(ctx context.Context, c client.Client, objects []*unstructured.Unstructured) error {
	var crds errgroup.Group
	for _, object := range objects {
		apply := func() error {
			err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("b7lab"), client.ForceOwnership)
			if err != nil {
				return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
			}
			return nil
		}
		if object.GetKind() == "CustomResourceDefinition" {
			crds.Go(apply)
			continue
		}
		if err := crds.Wait(); err != nil {
			return err
		}
		if err := apply(); err != nil {
			return err
		}
	}
	return crds.Wait()
}

// readyTimeout is many times what any part takes on two busy cores.
const readyTimeout = 3 * time.Minute

// permanentError makes await give up at once.
type permanentError struct{ error }

// await calls ready until it returns nil. After a timeout, its error wraps the last of ready's.
func await(ctx context.Context, ready func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, readyTimeout, true, func(ctx context.Context) (bool, error) {
		err := ready(ctx)
		done := err == nil || errors.As(err, &permanentError{})
		// A check that the timeout interrupted says less than the one before it.
		if done || last == nil || ctx.Err() == nil {
			last = err
		}
		return done, nil
	})
	switch {
	case err == nil:
		return last
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("not ready after %s: %w", readyTimeout, last)
}
