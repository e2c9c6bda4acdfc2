package scenario

import (
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

const (
	// maxObjectSize bounds the memory to convert one object, which is over a kilobyte for each value.
	maxObjectSize = 100_000
	maxObjectName = 4096
)

// A manifest may hold secrets, so no problem in this file quotes one of its values.

func (p *parser) apply(body yamlfile.Node) any {
	p.ownMachines = true
	if body.IsMap() && field(body, "apiVersion").Present() {
		body.Errorf("apply holds an object itself; put the object under the key manifest")
		return Apply{}
	}
	node := either(body, body.Map("file", "manifest"), "file", "manifest")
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

func (p *parser) objectsOfFile(node yamlfile.Node) []*unstructured.Unstructured {
	path := node.Word()
	if strings.Contains(path, "\n") {
		node.Errorf("file has several lines; give a path, or use manifest for YAML text")
		return nil
	}
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	if found, known := p.manifests[path]; known {
		return found
	}
	if p.manifests == nil {
		p.manifests = map[string][]*unstructured.Unstructured{}
	}
	p.manifests[path] = nil
	if data, err := p.read(path); err != nil {
		node.Errorf("%v", err)
	} else {
		p.manifests[path] = objectsOfText(node, data, node.Word())
	}
	return p.manifests[path]
}

// objectsOfText reads a manifest that is a file of its own, and notes its problems at node.
func objectsOfText(node yamlfile.Node, data []byte, name string) (found []*unstructured.Unstructured) {
	sound := node.Include(name, data, func(documents []yamlfile.Node) { found = objects(documents) })
	if sound && len(found) == 0 {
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

// summary stands for the step's body in its Text.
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
