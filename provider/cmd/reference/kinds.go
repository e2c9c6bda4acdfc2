package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// kind is what the reference shows of a CRD's spec.
type kind struct {
	Group, Scope string
	Names        apiextensionsv1.CustomResourceDefinitionNames
	Versions     []struct {
		Name   string
		Schema struct{ OpenAPIV3Schema json.RawMessage }
	}
	schema *schema
}

func readKind(manifests fs.FS, path string) (kind, error) {
	data, err := fs.ReadFile(manifests, path)
	if err != nil {
		return kind{}, err
	}
	var crd struct{ Spec kind }
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return kind{}, err
	}
	if len(crd.Spec.Versions) != 1 {
		return kind{}, errors.New("the reference can show only a CRD with one version")
	}
	crd.Spec.schema, err = parseSchema(crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	return crd.Spec, err
}

// kinds adds every CRD, and then the borrowed types that they share.
func (p *page) kinds(manifests fs.FS) error {
	paths, err := fs.Glob(manifests, "crd/bases/*.yaml")
	if err != nil {
		return err
	}
	w := walker{borrowed: map[string]*schema{}}
	var overview [][]string
	for _, path := range paths {
		k, err := readKind(manifests, path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		w.kinds = append(w.kinds, k)
		kubectlNames := append([]string{k.Names.Plural}, k.Names.ShortNames...)
		overview = append(overview, []string{link(k.Names.Kind, k.Names.Kind), code(k.Group + "/" + k.Versions[0].Name), codeList(kubectlNames), k.Scope})
	}
	p.table([]string{"Kind", "apiVersion", "Names for kubectl", "Scope"}, overview)
	p.block("A required field is required only where its parent is present.")

	header := []string{"Field", "Type", "Required", "Default", "Validation", "Description"}
	for _, k := range w.kinds {
		p.block("## %s", k.Names.Kind)
		p.block("%s", prose(k.schema.Description))
		for _, common := range []string{"apiVersion", "kind", "metadata"} {
			delete(k.schema.Properties, common)
		}
		p.table(header, w.rows("", k.schema, false))
	}
	p.block("## Types of Kubernetes and Cluster API")
	for _, name := range slices.Sorted(maps.Keys(w.borrowed)) {
		p.block("### %s", name)
		p.table(header, w.rows("", w.borrowed[name], true))
	}
	return nil
}

// walker flattens schemas into rows, and collects the borrowed types that it meets.
type walker struct {
	kinds    []kind
	borrowed map[string]*schema
}

// rows returns one row for each field below parent. Other projects' descriptions
// are very long, so a borrowed type shows only their first sentence.
func (w walker) rows(prefix string, parent *schema, inBorrowed bool) [][]string {
	var rows [][]string
	for _, name := range parent.fieldNames() {
		field, path := parent.Properties[name], prefix+name
		typeName, description, required := field.typeName(), field.Description, ""
		if slices.Contains(parent.Required, name) {
			required = "yes"
		}
		element, below := field, path+"."
		if inner := cmp.Or(field.Items, field.Values); inner != nil {
			element, below = inner, path+"[]."
		}

		var children [][]string
		if borrowed := element.borrowedName(); borrowed != "" {
			w.borrowed[borrowed] = element
		} else if original := w.specOwner(field); prefix != "" && original != "" {
			typeName = link(original+"'s spec", original)
		} else {
			children = w.rows(below, element, inBorrowed)
		}
		if description, _, _ = strings.Cut(description, "\n\n"); inBorrowed {
			description = firstSentence(description)
		}
		rows = append(rows, []string{code(path), typeName, required, code(string(field.Default)), field.validation(), prose(description)})
		rows = append(rows, children...)
	}
	return rows
}

// specOwner names the kind whose spec has exactly the fields of s, as a template's does.
func (w walker) specOwner(s *schema) string {
	for _, k := range w.kinds {
		if spec := k.schema.Properties["spec"]; spec != nil && s.Properties != nil && reflect.DeepEqual(spec.Properties, s.Properties) {
			return k.Names.Kind
		}
	}
	return ""
}

func firstSentence(text string) string {
	first, _, more := strings.Cut(strings.ReplaceAll(text, "\n", " "), ". ")
	if more {
		first += "."
	}
	return first
}
