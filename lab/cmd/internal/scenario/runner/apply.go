package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
)

// applied is an object that apply steps have touched.
type applied struct {
	object  *unstructured.Unstructured
	created bool
	// undo is the merge patch that takes all their changes back.
	undo []byte
}

func (a applied) is(object *unstructured.Unstructured) bool {
	return a.object.GroupVersionKind().GroupKind() == object.GroupVersionKind().GroupKind() &&
		client.ObjectKeyFromObject(a.object) == client.ObjectKeyFromObject(object)
}

// echo is where the API server, refusing a patch, quotes the whole object, even a Secret.
var echo = regexp.MustCompile(`(?s)^.*?patch: Invalid value: "(?:[^"\\]|\\.)*": `)

// strict refuses a misspelled field, which the API server would drop.
var strict = client.FieldValidation(metav1.FieldValidationStrict)

func (p *play) apply(ctx context.Context, a scenario.Apply) error {
	for _, object := range a.Objects {
		// Ctrl-C must not come between a write and the note of how to undo it.
		if err := write(ctx, func() error { return p.applyOne(context.WithoutCancel(ctx), object.DeepCopy()) }); err != nil {
			return failedTo("applying", object, err)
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
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	exists := err == nil
	// With the version in it, a patch is all that lies between before and after.
	object.SetResourceVersion(before.GetResourceVersion())

	// The note comes first, since a write may be carried out and its answer lost.
	earlier := slices.Clone(p.applied)
	i := slices.IndexFunc(p.applied, func(a applied) bool { return a.is(object) })
	if i < 0 {
		i, p.applied = len(p.applied), append(p.applied, applied{object: identity(object), created: !exists, undo: []byte("{}")})
	}
	if exists {
		err = p.change(ctx, &p.applied[i], before, object)
	} else {
		err = kube.Create(ctx, object, strict)
	}
	if isRefusal(err) {
		p.applied = earlier
	}
	return err
}

// change merges object into before, and keeps a's undo up with that.
func (p *play) change(ctx context.Context, a *applied, before, object *unstructured.Unstructured) error {
	original, err := jsonpatch.MergePatch(settings(before), a.undo)
	if err != nil {
		return final{err}
	}
	note := func(after []byte) error {
		undo, err := jsonpatch.CreateMergePatch(after, original)
		if err != nil {
			return final{err}
		}
		a.undo = undo
		return nil
	}
	foreseen, err := jsonpatch.MergePatch(settings(before), settings(object))
	if err != nil {
		return final{err}
	}
	if err := note(foreseen); err != nil {
		return err
	}
	if err := p.lab.kube.Patch(ctx, object, client.Merge, strict); err != nil {
		return err
	}
	return note(settings(object))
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

// settings returns an object as JSON, without what the API server keeps up.
func settings(object *unstructured.Unstructured) []byte {
	object = object.DeepCopy()
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	// An undo takes back its own keys, and not these maps with all that others have added.
	for _, field := range []string{"labels", "annotations"} {
		if _, found, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field); !found {
			_ = unstructured.SetNestedMap(object.Object, map[string]any{}, "metadata", field) // It has a name, so it has metadata.
		}
	}
	text, _ := json.Marshal(object) // It came as JSON.
	return text
}

// revert takes back the changes to an object.
func (p *play) revert(ctx context.Context, a applied) error {
	err := write(ctx, func() error {
		return client.IgnoreNotFound(p.lab.kube.Patch(ctx, identity(a.object), client.RawPatch(types.MergePatchType, a.undo)))
	})
	return failedTo("restoring", a.object, err)
}

func failedTo(doing string, object *unstructured.Unstructured, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the %s %s: %s", doing, object.GetKind(), object.GetName(), echo.ReplaceAllString(err.Error(), ""))
}

// remove deletes an object, and waits until it is gone.
func (p *play) remove(ctx context.Context, object *unstructured.Unstructured) error {
	return failedTo("deleting", object, write(ctx, func() error {
		present := identity(object)
		err := p.lab.kube.Get(ctx, client.ObjectKeyFromObject(present), present)
		if err == nil && present.GetDeletionTimestamp() == nil {
			if err = p.lab.kube.Delete(ctx, present, client.PropagationPolicy(metav1.DeletePropagationBackground)); err == nil {
				err = p.lab.kube.Get(ctx, client.ObjectKeyFromObject(present), present)
			}
		}
		if err == nil {
			return fmt.Errorf("it is still there after %s; see: %s", clusterTimeout, p.lab.kubectl("describe", reference(object)))
		}
		return client.IgnoreNotFound(err)
	}))
}
