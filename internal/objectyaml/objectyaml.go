// Package objectyaml reads Kubernetes objects from YAML.
package objectyaml

import (
	"bytes"
	"errors"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"
)

// Substitute fills in a manifest's ${NAME} and ${NAME:=default}, with clusterctl's own code.
// A variable with neither a value nor a default is an error.
func Substitute(manifest []byte, values map[string]string) ([]byte, error) {
	return yamlprocessor.NewSimpleProcessor().Process(manifest, func(name string) (string, error) {
		if value, ok := values[name]; ok {
			return value, nil
		}
		return "", errors.New("not set")
	})
}

// Decode reads the objects of a manifest.
func Decode(manifest []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}
