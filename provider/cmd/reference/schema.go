package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// schema is the part of OpenAPI that the CRDs use.
type schema struct {
	Description string             `json:"description"`
	Type        string             `json:"type"`
	Format      string             `json:"format"`
	Default     json.RawMessage    `json:"default"`
	Properties  map[string]*schema `json:"properties"`
	Required    []string           `json:"required"`
	Items       *schema            `json:"items"`
	Values      *schema            `json:"additionalProperties"`

	Enum          []string    `json:"enum"`
	Pattern       string      `json:"pattern"`
	Minimum       json.Number `json:"minimum"`
	Maximum       json.Number `json:"maximum"`
	MinLength     json.Number `json:"minLength"`
	MaxLength     json.Number `json:"maxLength"`
	MinItems      json.Number `json:"minItems"`
	MaxItems      json.Number `json:"maxItems"`
	MinProperties json.Number `json:"minProperties"`
	ListKeys      []string    `json:"x-kubernetes-list-map-keys"`
	Rules         []struct {
		Rule    string `json:"rule"`
		Message string `json:"message"`
	} `json:"x-kubernetes-validations"`

	// These affect only how patches are merged.
	ListType string `json:"x-kubernetes-list-type"`
	MapType  string `json:"x-kubernetes-map-type"`
}

// parseSchema refuses a keyword that it does not know, so that no rule is
// silently missing from the reference.
func parseSchema(data []byte) (*schema, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	s := &schema{}
	if err := decoder.Decode(s); err != nil {
		return nil, fmt.Errorf("%w; add that keyword to the generator's schema.go", err)
	}
	return s, nil
}

// borrowedTypes are the types of Kubernetes and Cluster API that the CRDs spell
// out wherever they occur. A CRD keeps no type names, so they are recognised by their fields.
var borrowedTypes = map[string]string{
	"lastTransitionTime message observedGeneration reason status type": "Condition",
	"attributes controlPlane name":                                     "FailureDomain",
	"matchExpressions matchLabels":                                     "LabelSelector",
	"address type":                                                     "MachineAddress",
	"annotations labels":                                               "ObjectMeta",
	"apiVersion fieldPath kind name namespace resourceVersion uid":     "ObjectReference",
}

func (s *schema) fieldNames() []string { return slices.Sorted(maps.Keys(s.Properties)) }

// borrowedName is empty for a type of our own.
func (s *schema) borrowedName() string { return borrowedTypes[strings.Join(s.fieldNames(), " ")] }

func (s *schema) typeName() string {
	switch name := s.borrowedName(); {
	case name != "":
		return link(name, name)
	case s.Items != nil:
		return "list of " + s.Items.typeName()
	case s.Values != nil:
		return "map of " + s.Values.typeName()
	}
	return cmp.Or(s.Format, s.Type)
}

// validation lists what the API server checks.
func (s *schema) validation() string {
	var rules []string
	for _, bound := range []struct {
		what      string
		low, high json.Number
	}{
		{"", s.Minimum, s.Maximum},
		{"length ", s.MinLength, s.MaxLength},
		{"items ", s.MinItems, s.MaxItems},
		{"fields ", s.MinProperties, ""},
	} {
		switch {
		case bound.low != "" && bound.high != "":
			rules = append(rules, fmt.Sprintf("%s%s to %s", bound.what, bound.low, bound.high))
		case bound.low != "":
			rules = append(rules, fmt.Sprintf("%s≥ %s", bound.what, bound.low))
		case bound.high != "":
			rules = append(rules, fmt.Sprintf("%s≤ %s", bound.what, bound.high))
		}
	}
	for _, list := range [][2]string{{"one of ", codeList(s.Enum)}, {"unique ", codeList(s.ListKeys)}, {"matches ", code(s.Pattern)}} {
		if list[1] != "" {
			rules = append(rules, list[0]+list[1])
		}
	}
	for _, rule := range s.Rules {
		rules = append(rules, cmp.Or(prose(rule.Message), code(rule.Rule)))
	}
	if element := cmp.Or(s.Items, s.Values); element != nil && element.validation() != "" {
		rules = append(rules, "each: "+element.validation())
	}
	return strings.Join(rules, "; ")
}

// link points at a heading of the same page.
func link(text, heading string) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.ToLower(heading))
}
