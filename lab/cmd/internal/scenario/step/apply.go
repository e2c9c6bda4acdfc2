package step

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "apply", OneOf: []string{"file", "manifest"},
		Doc:   "Creates each object, or merges it into the one that exists. A relative `file` starts from the directory of the scenario's file",
		parse: parseApply,
		undo:  undoFuncs{revertChanges: revertChanged, deleteObjects: removeCreated},
	})
}

// Apply creates objects, or merges them into those that exist.
type Apply struct{ Objects []*unstructured.Unstructured }

// appliedObjects are in the order in which they were first applied.
type appliedObjects []applied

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

// strict rejects a misspelled field, which the API server would drop.
var strict = client.FieldValidation(metav1.FieldValidationStrict)

func parseApply(p *Parser, body yamlfile.Node, keys []string) Action {
	if body.IsMap() && field(body, "apiVersion").Present() {
		body.Errorf("apply holds an object itself; put the object under the key manifest")
		return Apply{}
	}
	node := either(body, body.Map(keys...), "file", "manifest")
	switch {
	case node.Name() == "file":
		return Apply{p.objectsOfFile(node)}
	case node.IsList():
		return Apply{objects(node.List("an object"))}
	case node.IsMap():
		return Apply{objects([]yamlfile.Node{node})}
	}
	if text := node.Text(); text != "" {
		return Apply{objectsOfText(node, []byte(text), "the manifest")}
	}
	return Apply{}
}

// summary shows only names, since a manifest may hold secrets.
func (a Apply) summary(body yamlfile.Node) string {
	if len(a.Objects) == 0 {
		return "{}"
	}
	if file := field(body, "file"); file.Present() {
		return fmt.Sprintf("{file: %s}", file.Word())
	}
	var names []string
	for _, object := range a.Objects {
		names = append(names, strings.Join(strings.Fields(object.GetKind()+"/"+object.GetName()), " "))
	}
	return fmt.Sprintf("{manifest: [%s]}", strings.Join(names, ", "))
}

func (Apply) Scope() Scope { return Scope{Arbitrary: true} }

func (a Apply) Run(ctx context.Context, e *Env) error {
	for _, object := range a.Objects {
		// Ctrl-C must not come between a write and recording its undo.
		if err := write(ctx, func() error { return e.applyOne(context.WithoutCancel(ctx), object.DeepCopy()) }); err != nil {
			return failedTo("applying", object, err)
		}
	}
	return nil
}

func (e *Env) applyOne(ctx context.Context, object *unstructured.Unstructured) error {
	kube := e.Lab.Kube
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
	// With the resourceVersion, the patch fails if anyone else has changed the object since the Get.
	object.SetResourceVersion(before.GetResourceVersion())

	// The undo is kept unless the write is rejected, since one that fails may have taken effect.
	record := stateOf[appliedObjects](&e.state)
	all := slices.Clone(*record)
	i := slices.IndexFunc(all, func(a applied) bool { return a.is(object) })
	if i < 0 {
		i, all = len(all), append(all, applied{object: identity(object), created: !exists, undo: []byte("{}")})
	}
	if exists {
		err = e.change(ctx, &all[i], before, object)
	} else {
		err = kube.Create(ctx, object, strict)
	}
	if !isRejected(err) {
		*record = all
	}
	return err
}

// change merges object into before, and updates a.undo.
func (e *Env) change(ctx context.Context, a *applied, before, object *unstructured.Unstructured) error {
	// jsonpatch fails only on what is not a JSON object.
	original, _ := jsonpatch.MergePatch(settings(before), a.undo)
	predicted, _ := jsonpatch.MergePatch(settings(before), settings(object))
	a.undo, _ = jsonpatch.CreateMergePatch(predicted, original)
	if err := e.Lab.Kube.Patch(ctx, object, client.Merge, strict); err != nil {
		return err
	}
	a.undo, _ = jsonpatch.CreateMergePatch(settings(object), original)
	return nil
}

// settings returns an object as JSON, without the fields that the API server maintains.
func settings(object *unstructured.Unstructured) []byte {
	object = object.DeepCopy()
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	// Without these maps, an undo would delete them whole, with the keys that others have added.
	for _, field := range []string{"labels", "annotations"} {
		if _, found, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field); !found {
			_ = unstructured.SetNestedMap(object.Object, map[string]any{}, "metadata", field) // It has a name, so it has metadata.
		}
	}
	text, _ := json.Marshal(object) // It came as JSON.
	return text
}

func revertChanged(ctx context.Context, e *Env) (errs error) {
	for _, a := range slices.Backward(*stateOf[appliedObjects](&e.state)) {
		if !a.created {
			err := write(ctx, func() error {
				return client.IgnoreNotFound(e.Lab.Kube.Patch(ctx, identity(a.object), client.RawPatch(types.MergePatchType, a.undo)))
			})
			errs = errors.Join(errs, failedTo("restoring", a.object, err))
		}
	}
	return errs
}

func removeCreated(ctx context.Context, e *Env) (errs error) {
	for _, a := range slices.Backward(*stateOf[appliedObjects](&e.state)) {
		if a.created {
			errs = errors.Join(errs, e.remove(ctx, a.object))
		}
	}
	return errs
}
