package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab/internal/scenario"
)

// applied is an object that apply steps have touched.
type applied struct {
	object *unstructured.Unstructured
	// undo is the merge patch that takes all their changes back. It is nil for an
	// object that they created.
	undo []byte
}

// strict refuses a misspelled field, which the API server would drop.
var strict = client.FieldValidation(metav1.FieldValidationStrict)

func (p *play) apply(ctx context.Context, a scenario.Apply) error {
	for _, object := range a.Objects {
		// Ctrl-C must not come between a write and the note of how to undo it.
		if err := write(ctx, func() error { return p.applyOne(context.WithoutCancel(ctx), object.DeepCopy()) }); err != nil {
			return fmt.Errorf("applying the %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (p *play) applyOne(ctx context.Context, object *unstructured.Unstructured) error {
	kube := p.lab.kube
	if namespaced, err := kube.IsObjectNamespaced(object); err != nil {
		return err
	} else if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	before := identity(object)
	err := kube.Get(ctx, client.ObjectKeyFromObject(object), before)
	if apierrors.IsNotFound(err) {
		if err = kube.Create(ctx, object, strict); err == nil {
			p.applied = append(p.applied, &applied{object: identity(object)})
		}
		return err
	} else if err != nil {
		return err
	}

	// With the version in it, the patch is all that lies between before and after.
	object.SetResourceVersion(before.GetResourceVersion())
	if err := kube.Patch(ctx, object, client.Merge, strict); err != nil {
		return err
	}
	undo, err := jsonpatch.CreateMergePatch(settings(object), settings(before))
	if err != nil {
		return final{err}
	}
	i := slices.IndexFunc(p.applied, func(a *applied) bool { return a.object.GetUID() == object.GetUID() })
	if i < 0 {
		p.applied = append(p.applied, &applied{object: identity(object), undo: undo})
	} else if earlier := p.applied[i]; earlier.undo != nil {
		earlier.undo, err = jsonpatch.MergeMergePatches(undo, earlier.undo)
	}
	return err
}

// identity returns an object that only names another.
func identity(object *unstructured.Unstructured) *unstructured.Unstructured {
	bare := &unstructured.Unstructured{}
	bare.SetGroupVersionKind(object.GroupVersionKind())
	bare.SetNamespace(object.GetNamespace())
	bare.SetName(object.GetName())
	bare.SetUID(object.GetUID())
	return bare
}

// settings returns an object as JSON, without what the API server keeps up.
func settings(object *unstructured.Unstructured) []byte {
	object = object.DeepCopy()
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	text, _ := json.Marshal(object) // It came as JSON.
	return text
}

func (p *play) undo(ctx context.Context, a *applied) error {
	if a.undo == nil {
		return p.remove(ctx, a.object)
	}
	return write(ctx, func() error {
		return client.IgnoreNotFound(p.lab.kube.Patch(ctx, identity(a.object), client.RawPatch(types.MergePatchType, a.undo)))
	})
}

// remove deletes an object, and waits until it is gone.
func (p *play) remove(ctx context.Context, object *unstructured.Unstructured) error {
	return write(ctx, func() error {
		present := identity(object)
		err := p.lab.kube.Get(ctx, client.ObjectKeyFromObject(present), present)
		if err == nil && present.GetDeletionTimestamp() == nil {
			if err = p.lab.kube.Delete(ctx, present, client.PropagationPolicy(metav1.DeletePropagationBackground)); err == nil {
				err = p.lab.kube.Get(ctx, client.ObjectKeyFromObject(present), present)
			}
		}
		if err == nil {
			return fmt.Errorf("the %s %s is still being deleted; see kubectl describe", object.GetKind(), object.GetName())
		}
		return client.IgnoreNotFound(err)
	})
}
