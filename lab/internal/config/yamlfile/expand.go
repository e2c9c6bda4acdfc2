package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const repeatedKey = "the key %q is already on line %d; keep one of them"

// expand copies a tree without its comments, aliases, merge keys and repeated
// keys. via holds the aliases that were followed to reach the node, and depth counts
// the lists and maps around it.
func (f *File) expand(node *yaml.Node, via []*yaml.Node, depth int) *yaml.Node {
	result := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line}
	if f.countNode(node, via, depth); f.used.stopped() {
		return result
	}
	switch node.Kind {
	case yaml.AliasNode:
		if slices.Contains(via, node) {
			f.abort(node.Line, "this alias is inside its own anchor; remove it")
			return result
		}
		result = f.expand(node.Alias, append(via, node), depth)
		result.Line = node.Line
	case yaml.SequenceNode:
		for _, item := range node.Content {
			if result.Content = append(result.Content, f.expand(item, via, depth+1)); f.used.stopped() {
				break
			}
		}
	case yaml.MappingNode:
		result.Content = f.expandPairs(node.Content, via, depth+1)
	}
	return result
}

// countNode counts a node against the limits.
func (f *File) countNode(node *yaml.Node, via []*yaml.Node, depth int) {
	if node.Kind == yaml.AliasNode {
		return // The anchor's nodes are counted as they are copied.
	}
	line := node.Line
	if len(via) > 0 {
		line = via[0].Line
		f.used.aliased++
		f.countText(line, len(node.Value)+len(node.Tag))
	}
	switch {
	case node.Kind != yaml.ScalarNode && depth >= maxDepth:
		f.abort(line, "%s", tooDeep)
	case f.used.aliased > maxAliased:
		f.abort(line, "the aliases make the file too large, by adding more than %d keys and values; use fewer aliases and merge keys", maxAliased)
	default:
		f.countValues(line, 1)
	}
}

func (f *File) countValues(line, count int) {
	if f.used.values += count; f.used.values > maxValues {
		f.abort(line, "this makes more than %d keys and values, with those of merges and manifests; split the file", maxValues)
	}
}

func (f *File) countText(line, length int) {
	if f.used.textBytes += length; f.used.textBytes > maxTextBytes {
		f.abort(line, "the aliases and manifests make more than %d MiB of text; use fewer, or split the file", maxTextBytes>>20)
	}
}

func (f *File) expandPairs(pairs, via []*yaml.Node, depth int) []*yaml.Node {
	var own, merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		key, value := f.expand(pair[0], via, depth), f.expand(pair[1], via, depth)
		switch first, repeated := lines[key.Value]; {
		case f.used.stopped():
			return nil
		case key.Kind != yaml.ScalarNode:
			f.errorf(key.Line, "a key is a list or a map; use a word, or quote text that starts with a bracket")
		case strings.Contains(key.Value, noBreakSpace):
			f.errorf(key.Line, notASpace)
		case key.Tag == "!!merge":
			merged = append(merged, f.mergedPairs(value)...)
		case repeated:
			f.errorf(key.Line, repeatedKey, Excerpt(key.Value), first)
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
		// A merge inside a merge copies the same keys again.
		f.countValues(source.Line, len(source.Content)/2)
		pairs = append(pairs, source.Content...)
	}
	return pairs
}
