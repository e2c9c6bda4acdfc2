package step

import (
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

// This file reads the objects of an apply step. They may hold secrets, so no message
// here quotes a value.

const (
	// maxObjectSize bounds the memory to convert one object, which is over a kilobyte for each value.
	maxObjectSize = 100_000
	maxObjectName = 4096
)

// manifestCache has the objects of each file by its path, so that it is read once.
type manifestCache map[string][]*unstructured.Unstructured

func (p *Parser) objectsOfFile(node yamlfile.Node) []*unstructured.Unstructured {
	path := node.Word()
	if strings.Contains(path, "\n") {
		node.Errorf("file has several lines; give a path, or use manifest for YAML text")
		return nil
	}
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Dir, path)
	}
	cache := mapOf[manifestCache](&p.state)
	if found, known := cache[path]; known {
		return found
	}
	cache[path] = nil
	if data, err := p.ReadFile(path); err != nil {
		node.Errorf("%v", err)
	} else {
		cache[path] = objectsOfText(node, data, node.Word())
	}
	return cache[path]
}

// objectsOfText reads a manifest that is a file of its own, and reports its problems at node.
func objectsOfText(node yamlfile.Node, data []byte, name string) (found []*unstructured.Unstructured) {
	valid := node.Include(name, data, func(documents []yamlfile.Node) { found = objects(documents) })
	if valid && len(found) == 0 {
		node.Errorf("%s holds no object; add one, or remove this step", yamlfile.PathExcerpt(name))
	}
	return found
}

func objects(nodes []yamlfile.Node) []*unstructured.Unstructured {
	var found []*unstructured.Unstructured
	for _, node := range nodes {
		if node.Stopped() {
			break
		}
		if object := decode(node); object != nil {
			found = append(found, object)
		}
	}
	return found
}

func decode(node yamlfile.Node) *unstructured.Unstructured {
	if !node.IsMap() {
		node.Errorf("this is not a Kubernetes object; write a map with apiVersion, kind and metadata, or name a path with file")
		return nil
	}
	if node.Size() > maxObjectSize {
		node.Errorf("the object has more than %d keys and values; split it", maxObjectSize)
		return nil
	}
	var decoded []*unstructured.Unstructured
	text, err := node.YAML()
	if err == nil {
		decoded, err = objectyaml.Decode(text)
	}
	if err != nil {
		node.Errorf("the object has a key or a value that JSON cannot hold; quote it, or remove its YAML tag")
		return nil
	}
	object := &unstructured.Unstructured{}
	if len(decoded) > 0 {
		object = decoded[0]
	}
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
		if value, _, err := unstructured.NestedString(object.Object, path...); err != nil {
			node.Errorf("the object's %s is not text; write it in quotes", strings.Join(path, "."))
		} else if value == "" {
			node.Errorf("the object has no %s; add it", strings.Join(path, "."))
		} else if len(value) > maxObjectName {
			node.Errorf("the object's %s is %d bytes long; use at most %d", strings.Join(path, "."), len(value), maxObjectName)
		}
	}
	return object
}

func field(body yamlfile.Node, key string) yamlfile.Node {
	for _, pair := range body.Pairs() {
		if pair.Value.Name() == key {
			return pair.Value
		}
	}
	return yamlfile.Node{}
}
