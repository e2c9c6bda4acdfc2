package runner

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
)

type data = map[string]string

func applyMap(fields string) string {
	return "apply: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, " + fields + "}}"
}

// notes returns nil if that ConfigMap does not exist.
func (f *fakeLab) notes() *corev1.ConfigMap {
	if notes := (&corev1.ConfigMap{ObjectMeta: named("notes")}); f.has(notes) {
		return notes
	}
	return nil
}

func TestApplyAndItsUndo(t *testing.T) {
	for name, c := range map[string]struct {
		before, during data
		steps          []string
	}{
		"create":             {nil, data{"a": "1"}, []string{`data: {a: "1"}`}},
		"create, change":     {nil, data{"a": "2"}, []string{`data: {a: "1"}`, `data: {a: "2"}`}},
		"change":             {data{"a": "0", "b": "0", "c": "0"}, data{"a": "1", "c": "0", "d": "1"}, []string{`data: {a: "1", b: null, d: "1"}`}},
		"change twice":       {data{"a": "0"}, data{"a": "2", "b": "2"}, []string{`data: {a: "1"}`, `data: {a: "2", b: "2"}`}},
		"empty, then refill": {data{"a": "0"}, data{"b": "2"}, []string{`data: null`, `data: {b: "2"}`}},
	} {
		for _, lost := range []bool{false, true} {
			simulate(t, name, func(t *testing.T, f *fakeLab) {
				if c.before != nil {
					f.create(&corev1.ConfigMap{ObjectMeta: named("notes"), Data: c.before})
				}
				// With lost, the first write is carried out but not answered.
				answer := func(err error) error {
					if lost {
						lost, err = false, errBroken
					}
					return err
				}
				f.intercept.Create = func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
					return answer(c.Create(ctx, object.DeepCopyObject().(client.Object)))
				}
				f.intercept.Patch = func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
					return answer(c.Patch(ctx, object, patch))
				}
				var during data
				f.when("started clean up", func() { during = f.notes().Data })
				var steps []string
				for _, fields := range c.steps {
					steps = append(steps, applyMap(fields))
				}
				requirePassed(t, f.run(steps...))
				assert.Equal(t, c.during, during)
				if c.before == nil {
					assert.Nil(t, f.notes())
				} else {
					assert.Equal(t, c.before, f.notes().Data)
				}
			})
		}
	}
}

func TestTheUndoOfApply(t *testing.T) {
	simulate(t, "keeps what others have added", func(t *testing.T, f *fakeLab) {
		f.create(&corev1.ConfigMap{ObjectMeta: named("notes")})
		f.when("started clean up", func() {
			notes := f.notes()
			notes.Annotations["theirs"], notes.Labels["theirs"] = "1", "1"
			require.NoError(t, f.cluster.Update(t.Context(), notes))
		})
		requirePassed(t, f.run("apply: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: notes, labels: {a: b}, annotations: {a: b}}}}"))
		assert.Equal(t, data{"theirs": "1"}, f.notes().Annotations)
		assert.Equal(t, data{"theirs": "1"}, f.notes().Labels)
	})
	simulate(t, "deletes after the release", func(t *testing.T, f *fakeLab) {
		var deleted []string
		f.intercept.Delete = func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.DeleteOption) error {
			deleted = append(deleted, object.GetObjectKind().GroupVersionKind().Kind)
			return c.Delete(ctx, object)
		}
		requirePassed(t, f.run(applyMap("data: {}"), "provision: {machine: web}"))
		assert.Equal(t, []string{"Machine", "Beskar7Machine", "Cluster", "ConfigMap"}, deleted)
	})
	simulate(t, "spares what another was first to create", func(t *testing.T, f *fakeLab) {
		f.intercept.Create = func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			f.create(&corev1.ConfigMap{ObjectMeta: named("notes")})
			return c.Create(ctx, object)
		}
		requireFailed(t, f.run(applyMap("data: {}")), "already exists")
		assert.NotNil(t, f.notes())
	})
	simulate(t, "follows Ctrl-C in a write", func(t *testing.T, f *fakeLab) {
		f.intercept.Create = func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			f.interrupt()
			assert.NoError(t, ctx.Err())
			return c.Create(ctx, object)
		}
		assert.Equal(t, report.Interrupted, f.run(applyMap("data: {}")).Outcome)
		assert.Nil(t, f.notes())
	})
}

func TestApply(t *testing.T) {
	simulate(t, "takes an object that kubectl printed", func(t *testing.T, f *fakeLab) {
		requirePassed(t, f.run(`apply: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: notes, resourceVersion: "7"}}}`))
	})
	simulate(t, "does not show an object that is refused", func(t *testing.T, f *fakeLab) {
		f.create(&corev1.ConfigMap{ObjectMeta: named("notes")})
		f.intercept.Patch = func(_ context.Context, _ client.WithWatch, _ client.Object, _ client.Patch, options ...client.PatchOption) error {
			assert.Contains(t, options, client.FieldValidation(metav1.FieldValidationStrict))
			return apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{
				field.Invalid(field.NewPath("patch"), `{"data":{"password":"c2VjcmV0"}}`, `strict decoding error: unknown field "dta"`),
			})
		}
		result := f.run(applyMap("dta: {}"))
		requireFailed(t, result, "\napplying the ConfigMap notes: strict decoding error: unknown field \"dta\"")
		assert.Equal(t, "failed passed", outcomes(result))
		assert.Zero(t, result.Took)
	})
}
