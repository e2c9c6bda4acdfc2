package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// expand copies a tree without its comments, aliases, merge keys and repeated
// keys. via holds the aliases that have led to it, and depth counts the lists and maps around it.
func (f *File) expand(node *yaml.Node, via []*yaml.Node, depth int) *yaml.Node {
	plain := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line}
	if f.spend(node, via, depth); f.used.stopped() {
		return plain
	}
	switch node.Kind {
	case yaml.AliasNode:
		if slices.Contains(via, node) {
			f.refuse(node.Line, "this alias is inside its own anchor; remove it")
			return plain
		}
		plain = f.expand(node.Alias, append(via, node), depth)
		plain.Line = node.Line
	case yaml.SequenceNode:
		for _, item := range node.Content {
			if plain.Content = append(plain.Content, f.expand(item, via, depth+1)); f.used.stopped() {
				break
			}
		}
	case yaml.MappingNode:
		plain.Content = f.expandPairs(node.Content, via, depth+1)
	}
	return plain
}

// spend counts a node against the limits.
func (f *File) spend(node *yaml.Node, via []*yaml.Node, depth int) {
	if node.Kind == yaml.AliasNode {
		return // What it stands for is counted.
	}
	line := node.Line
	if len(via) > 0 {
		line = via[0].Line
		f.used.aliased++
		f.spendText(line, len(node.Value)+len(node.Tag))
	}
	switch {
	case node.Kind != yaml.ScalarNode && depth >= maxDepth:
		f.refuse(line, "%s", tooDeep)
	case f.used.aliased > maxAliased:
		f.refuse(line, "the aliases make the file too large, by adding more than %d keys and values; use fewer aliases and merge keys", maxAliased)
	default:
		f.spendValues(line, 1)
	}
}

func (f *File) spendValues(line, count int) {
	if f.used.values += count; f.used.values > maxValues {
		f.refuse(line, "this makes more than %d keys and values, with those of merges and manifests; split the file", maxValues)
	}
}

func (f *File) spendText(line, length int) {
	if f.used.textBytes += length; f.used.textBytes > maxTextBytes {
		f.refuse(line, "the aliases and manifests make more than %d MiB of text; use fewer, or split the file", maxTextBytes>>20)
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
			f.errorf(key.Line, "the key %q is already on line %d; keep one of them", Excerpt(key.Value), first)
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
		f.spendValues(source.Line, len(source.Content)/2)
		pairs = append(pairs, source.Content...)
	}
	return pairs
}
