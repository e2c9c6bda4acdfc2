package yamlfile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/beskar7-lab/beskar7/lab/internal/output/suggest"
)

// Node is a value in a file. A method that reads it records what is wrong with it
// in the File, and then returns a zero value. The zero Node is an absent one,
// which reads as zero and has no problems.
type Node struct {
	file *File
	node *yaml.Node
	name string
	line int
}

// Name is how problems refer to the node. It is usually its key.
func (n Node) Name() string { return n.name }

// Line is where the node starts. For a list or a map under a key, it is the key's line.
func (n Node) Line() int { return n.line }

// Present reports whether the file has the node, even with no value.
func (n Node) Present() bool { return n.node != nil }

// IsNull reports whether the node is there with no value.
func (n Node) IsNull() bool { return n.is(yaml.ScalarNode) && n.node.Tag == "!!null" }

// IsScalar reports whether the node is one value.
func (n Node) IsScalar() bool { return n.is(yaml.ScalarNode) && !n.IsNull() }

// IsList reports whether the node is a list.
func (n Node) IsList() bool { return n.is(yaml.SequenceNode) }

// IsEmptyList reports whether the node is [].
func (n Node) IsEmptyList() bool { return n.IsList() && len(n.node.Content) == 0 }

// IsMap reports whether the node is a map.
func (n Node) IsMap() bool { return n.is(yaml.MappingNode) }

func (n Node) is(kind yaml.Kind) bool { return n.Present() && n.node.Kind == kind }

// Stopped reports whether the file is past a limit, or has so many problems that no more
// are recorded. A loop over a long list can then end.
func (n Node) Stopped() bool { return n.Present() && n.file.used.stopped() }

// Errorf records a problem at the node, as "cause; remedy". Text from the file must go through Excerpt.
func (n Node) Errorf(format string, args ...any) {
	if n.Present() {
		n.file.errorf(n.line, format, args...)
	}
}

// Unknown records that word is not one of the valid ones, and names the nearest.
func (n Node) Unknown(noun, word string, valid []string) { n.unknown(noun, word, valid, false) }

// Misspelled is like Unknown, but records a problem and returns true only if a valid word is near.
func (n Node) Misspelled(noun, word string, valid []string) bool {
	return n.unknown(noun, word, valid, true) != ""
}

// unknown returns the valid word that was meant, if one is near.
func (n Node) unknown(noun, word string, valid []string, onlyNear bool) (meant string) {
	if !n.Present() {
		return ""
	}
	hint := "check its spelling"
	if used := n.file.used; used.comparisons < maxComparisons {
		used.comparisons += len(valid)
		nearest, near := suggest.Nearest(word, valid)
		if near {
			meant, hint = nearest, fmt.Sprintf("did you mean %q?", Excerpt(nearest))
		} else if !onlyNear {
			hint = choices(valid, nearest)
		}
	}
	if meant != "" || !onlyNear {
		n.Errorf("unknown %s %q; %s", noun, Excerpt(word), hint)
	}
	return meant
}

// choices lists the valid words, unless that would take too long to read.
func choices(valid []string, nearest string) string {
	list := suggest.List(valid)
	if len(list) > maxList || slices.ContainsFunc(valid, func(word string) bool { return len(word) > maxExcerpt }) {
		return fmt.Sprintf("check its spelling (the nearest is %q)", Excerpt(nearest))
	}
	if len(valid) > 1 {
		list += fmt.Sprintf(" (the nearest is %q)", nearest)
	}
	return "use one of: " + list
}

// List returns the items of a list that is not empty. item is their Name, such as "a host".
func (n Node) List(item string) []Node {
	if !n.IsList() && !n.IsNull() {
		n.Errorf(`%s is not a list; start each item with "- "`, n.name)
		return nil
	}
	if len(n.node.Content) == 0 {
		n.Errorf("%s is empty; add %s", n.name, item)
	}
	items := make([]Node, 0, len(n.node.Content))
	for _, node := range n.node.Content {
		items = append(items, Node{n.file, node, item, node.Line})
	}
	return items
}

func (n Node) notAMap(with string) {
	if n.IsScalar() && strings.Contains(n.node.Value, ":"+noBreakSpace) {
		n.Errorf(notASpace)
		return
	}
	n.Errorf("%s is not a map; write it as {key: value}, with %s", n.name, with)
}

// Pair is an entry of a map.
type Pair struct{ Key, Value Node }

// Pairs returns the entries of a map with any keys, in the file's order. A node
// with no value has none.
func (n Node) Pairs() []Pair {
	if !n.IsMap() {
		if !n.IsNull() {
			n.notAMap("a space after each colon")
		}
		return nil
	}
	pairs := make([]Pair, 0, len(n.node.Content)/2)
	for pair := range slices.Chunk(n.node.Content, 2) {
		key, value := pair[0], pair[1]
		line := key.Line
		if value.Kind == yaml.ScalarNode && value.Value != "" {
			line = value.Line
		}
		pairs = append(pairs, Pair{Node{n.file, key, "a key", key.Line}, Node{n.file, value, Excerpt(strings.TrimSpace(key.Value)), line}})
	}
	return pairs
}

// Map is a map with known keys.
type Map struct {
	// Values are those of the known keys, in the file's order.
	Values []Node
	// Valid is false if the node is not a map, or has an unknown key. A key that
	// seems to be missing may then only be misspelled.
	Valid bool

	node Node
	// misspelled holds the valid keys that were suggested for unknown ones.
	misspelled []string
}

// Map reads a map that may have only these keys.
func (n Node) Map(keys ...string) Map {
	if !n.IsMap() && !n.IsNull() {
		n.notAMap("keys from: " + strings.Join(keys, ", "))
		return Map{}
	}
	m := Map{node: n, Valid: true}
	for _, pair := range n.Pairs() {
		if n.Stopped() {
			return Map{}
		}
		key := pair.Value.name
		switch before, _, joined := strings.Cut(key, ":"); {
		case m.Get(key).Present(): // The two differ in the spaces around them.
			pair.Key.Errorf(repeatedKey, key, m.Get(key).line)
		case slices.Contains(keys, key):
			m.Values = append(m.Values, pair.Value)
		case joined && slices.Contains(keys, before):
			pair.Key.Errorf("%q is joined to its value; put a space after the colon", before+":")
			m.Valid, m.misspelled = false, append(m.misspelled, before)
		default:
			m.Valid, m.misspelled = false, append(m.misspelled, pair.Key.unknown("key", key, keys, false))
		}
	}
	return m
}

// Get returns the value of a key, which may be absent.
func (m Map) Get(key string) Node {
	if i := slices.IndexFunc(m.Values, func(value Node) bool { return value.name == key }); i >= 0 {
		return m.Values[i]
	}
	return Node{}
}

// Need returns the value of a key that must be there.
func (m Map) Need(key string) Node {
	value := m.Get(key)
	if !value.Present() && !slices.Contains(m.misspelled, key) {
		m.node.Errorf("%s has no %s; add that key", m.node.name, key)
	}
	return value
}

// Size counts the keys and values of the node, and itself.
func (n Node) Size() int {
	total := 1
	for _, child := range n.node.Content {
		total += Node{node: child}.Size()
	}
	return total
}

// Flow returns the node as YAML on one line, for display. A large node is cut short.
func (n Node) Flow() (string, error) {
	text, err := yaml.Marshal(inFlow(n.node, new(maxFlowValues)))
	return strings.TrimSpace(string(text)), err
}

// YAML returns the node as a document of its own. It is in flow style, since indentation
// would multiply its size by its depth.
func (n Node) YAML() ([]byte, error) { return yaml.Marshal(inFlow(n.node, new(math.MaxInt))) }

// inFlow copies a tree, with its lists and maps in flow style, and each scalar on one line.
// It stops after the remaining number of nodes, but never between a key and its value.
func inFlow(node *yaml.Node, remaining *int) *yaml.Node {
	*remaining--
	styled := *node
	styled.Content = nil
	switch {
	case node.Kind != yaml.ScalarNode:
		styled.Style = yaml.FlowStyle
	case node.Tag == "!!null":
		styled.Value = "null"
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || strings.ContainsAny(node.Value, "\n\u0085\u2028\u2029"):
		styled.Style = yaml.DoubleQuotedStyle
	}
	for i, child := range node.Content {
		if isValueOfKey := node.Kind == yaml.MappingNode && i%2 == 1; *remaining <= 0 && !isValueOfKey {
			break
		}
		styled.Content = append(styled.Content, inFlow(child, remaining))
	}
	return &styled
}
