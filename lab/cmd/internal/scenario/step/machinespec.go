package step

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

// MachineSpec is a merge patch for the spec of a Beskar7Machine, or empty.
type MachineSpec string

func parseMachineSpec(node yamlfile.Node) MachineSpec {
	var fields []string
	for field := range reflect.TypeFor[infrav1.Beskar7MachineSpec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, name)
	}
	m := node.Map(fields...)
	if !m.Valid || len(m.Values) == 0 || len(m.Values) != len(node.Pairs()) {
		return ""
	}
	if node.Size() > maxObjectSize {
		node.Errorf("spec has more than %d keys and values; leave some out", maxObjectSize)
		return ""
	}
	var patch map[string]any
	text, err := node.YAML()
	if err == nil {
		err = errors.Join(yaml.UnmarshalStrict(text, &infrav1.Beskar7MachineSpec{}), yaml.Unmarshal(text, &patch))
	}
	if err != nil {
		// Only the end of the library's error is about the input.
		parts := strings.Split(err.Error(), "json: ")
		cause, quoted, _ := strings.Cut(parts[len(parts)-1], `"`)
		if quoted != "" {
			cause += `"` + yamlfile.Excerpt(quoted)
		}
		node.Errorf("spec is not that of a Beskar7Machine (%.200s); see its fields in docs/reference/api.md", cause)
		return ""
	}
	compact, _ := json.Marshal(patch) // It came as JSON.
	return MachineSpec(compact)
}

// applyTo changes the Beskar7Machines and their templates among objects.
func (s MachineSpec) applyTo(objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		wrap := map[string]string{infrav1.Beskar7MachineKind: `{"spec": SPEC}`, machineTemplateKind: `{"spec": {"template": {"spec": SPEC}}}`}[object.GetKind()]
		if s == "" || wrap == "" {
			continue
		}
		text, _ := object.MarshalJSON() // It came as JSON.
		text, err := jsonpatch.MergePatch(text, []byte(strings.Replace(wrap, "SPEC", string(s), 1)))
		if err := errors.Join(err, object.UnmarshalJSON(text)); err != nil {
			return err
		}
	}
	return nil
}

const machineTemplateKind = "Beskar7MachineTemplate"
