package yamlfile

import (
	"math"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
