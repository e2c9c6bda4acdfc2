package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// nodeCost is what a node costs of a file's allowance, beside its text.
const nodeCost = 32

// expand copies a tree without its comments, aliases, merge keys and repeated
// keys. via holds the aliases that have led to it.
func (f *File) expand(node *yaml.Node, via []*yaml.Node) *yaml.Node {
	plain := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line}
	if len(via) > 0 && f.allowance >= 0 {
		if f.allowance -= nodeCost + len(node.Value); f.allowance < 0 {
			f.errorf(via[0].Line, "the aliases make the file too large; use fewer")
		}
	}
	if f.allowance < 0 {
		return plain
	}
	switch node.Kind {
	case yaml.AliasNode:
		if slices.Contains(via, node) {
			f.errorf(node.Line, "this alias is inside its own anchor; remove it")
			f.allowance = -1
			return plain
		}
		plain = f.expand(node.Alias, append(via, node))
		plain.Line = node.Line
	case yaml.SequenceNode:
		for _, item := range node.Content {
			plain.Content = append(plain.Content, f.expand(item, via))
		}
	case yaml.MappingNode:
		plain.Content = f.expandPairs(node.Content, via)
	}
	return plain
}

func (f *File) expandPairs(pairs, via []*yaml.Node) []*yaml.Node {
	var own, merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		key, value := f.expand(pair[0], via), f.expand(pair[1], via)
		switch first, repeated := lines[key.Value]; {
		case f.allowance < 0:
			return nil
		case key.Kind != yaml.ScalarNode:
			f.errorf(key.Line, "a key is a list or a map; use a word, or quote text that starts with a bracket")
		case strings.Contains(key.Value, noBreakSpace):
			f.errorf(key.Line, notASpace)
		case key.Tag == "!!merge":
			merged = append(merged, f.mergedPairs(value)...)
		case repeated:
			f.errorf(key.Line, "the key %.60q is already on line %d; keep one of them", key.Value, first)
		default:
			lines[key.Value] = key.Line
			own = append(own, key, value)
		}
	}
	var inherited []*yaml.Node
	for pair := range slices.Chunk(merged, 2) {
		if _, set := lines[pair[0].Value]; !set {
			lines[pair[0].Value] = pair[0].Line
			inherited = append(inherited, pair...)
		}
	}
	return append(inherited, own...)
}

func (f *File) mergedPairs(value *yaml.Node) []*yaml.Node {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var pairs []*yaml.Node
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			f.errorf(source.Line, "<< can merge only maps; give it the alias of one")
			continue
		}
		pairs = append(pairs, source.Content...)
	}
	return pairs
}
