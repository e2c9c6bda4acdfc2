package step

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
)

// write repeats a write until the cluster accepts or rejects it. After a fault,
// the API server and Cluster API's webhooks take a while to come back.
func write(ctx context.Context, try func() error) error {
	return writeWithin(ctx, labclient.ClusterTimeout, try)
}

func writeWithin(ctx context.Context, timeout time.Duration, try func() error) error {
	return labclient.Await(ctx, timeout, func() error {
		err := try()
		if isRejected(err) && !apierrors.IsConflict(err) && !apierrors.IsTooManyRequests(err) {
			return labclient.Permanent(err)
		}
		return err
	})
}

// isRejected reports whether a write is sure to have had no effect.
func isRejected(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return meta.IsNoMatchError(err) || (ok && status.Status().Code < 500)
}

// remove deletes an object, and waits until it is gone.
func (e *Env) remove(ctx context.Context, object *unstructured.Unstructured) error {
	return e.removeWithin(ctx, object, labclient.ClusterTimeout)
}

func (e *Env) removeWithin(ctx context.Context, object *unstructured.Unstructured, timeout time.Duration) error {
	return failedTo("deleting", object, writeWithin(ctx, timeout, func() error {
		present := identity(object)
		err := e.Lab.Kube.Get(ctx, client.ObjectKeyFromObject(present), present)
		if err == nil && present.GetDeletionTimestamp() == nil {
			if err = e.Lab.Kube.Delete(ctx, present, client.PropagationPolicy(metav1.DeletePropagationBackground)); err == nil {
				err = e.Lab.Kube.Get(ctx, client.ObjectKeyFromObject(present), present)
			}
		}
		if err == nil {
			return fmt.Errorf("it is still there after %s; see: %s", timeout, e.Lab.Kubectl("describe", reference(object)))
		}
		return client.IgnoreNotFound(err)
	}))
}

// quotedObject matches where the API server quotes the whole object of a rejected
// patch, which may be a Secret.
var quotedObject = regexp.MustCompile(`(?s)^.*?patch: Invalid value: "(?:[^"\\]|\\.)*": `)

func failedTo(doing string, object *unstructured.Unstructured, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the %s %s: %s", doing, object.GetKind(), object.GetName(), quotedObject.ReplaceAllString(err.Error(), ""))
}

// identity returns an object that only names another.
func identity(object *unstructured.Unstructured) *unstructured.Unstructured {
	bare := &unstructured.Unstructured{}
	bare.SetGroupVersionKind(object.GroupVersionKind())
	bare.SetNamespace(object.GetNamespace())
	bare.SetName(object.GetName())
	return bare
}

// reference names an object to kubectl.
func reference(object *unstructured.Unstructured) string {
	words := strings.ToLower(object.GetKind()) + " " + object.GetName()
	if namespace := object.GetNamespace(); namespace != "" && namespace != metav1.NamespaceDefault {
		words += " -n " + namespace
	}
	return words
}

// checkAbsent makes sure that the clean-up will not delete an object of the user's.
func (e *Env) checkAbsent(ctx context.Context, objects []*unstructured.Unstructured, noun string) error {
	for _, object := range objects {
		err := e.Lab.Kube.Get(ctx, client.ObjectKeyFromObject(object), identity(object))
		if err == nil {
			return fmt.Errorf("a %s named %s exists; give the scenario's %s another name, or: %s",
				object.GetKind(), object.GetName(), noun, e.Lab.Kubectl("delete", reference(object)))
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (e *Env) applyCopies(ctx context.Context, objects []*unstructured.Unstructured) error {
	return write(ctx, func() error {
		var copies []*unstructured.Unstructured
		for _, object := range objects {
			copies = append(copies, object.DeepCopy())
		}
		// A write that Ctrl-C cut off might take effect after the clean-up.
		return deploy.Apply(context.WithoutCancel(ctx), e.Lab.Kube, copies)
	})
}
