package step

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

const (
	// maxText limits a Step's Text. It is counted in characters.
	maxText = 120
	// DefaultWithin limits a wait or an exec that sets no limit.
	DefaultWithin = 3 * time.Minute
	maxWithin     = 24 * time.Hour
)

// Parser reads the steps of one scenario in order, and validates each against those before it.
type Parser struct {
	// Hosts are those that steps may name. Nil allows any.
	Hosts []string
	// ReadFile reads a file that a step names. A relative path starts from Dir.
	ReadFile func(path string) ([]byte, error)
	Dir      string

	state stateMap
	// provisioned are the machines that steps create, in the order of their first use.
	provisioned []string
	// arbitrary is set once a step may have created machines with unknown names.
	arbitrary bool
	// machineRefs are the machine names that Finish has to check.
	machineRefs []yamlfile.Node
}

// Parse reads one step. The Step is valid only if item's file has no problems.
func (p *Parser) Parse(item yamlfile.Node) Step {
	step := Step{Line: item.Line()}
	names := kindNames()
	if item.IsScalar() {
		word, _, _ := strings.Cut(strings.TrimSpace(item.Raw()), " ")
		if word, _, _ = strings.Cut(word, ":"); slices.Contains(names, word) {
			item.Errorf("this step is only text; write it as %s: {...}, with a space after the colon", word)
		} else {
			item.Unknown("step", word, names)
		}
		return step
	}
	pairs := item.Pairs()
	if len(pairs) == 0 && !item.IsList() {
		item.Errorf("this step is empty; remove it, or use one of: %s", strings.Join(names, ", "))
	}
	for i, pair := range pairs {
		if item.Stopped() {
			break
		}
		name := pair.Value.Name()
		kind, known := table[name]
		switch {
		case i > 0 && known:
			pair.Key.Errorf(`%s is a second key in one step; start a new step with "- %[1]s:"`, name)
		case i > 0:
			pair.Key.Errorf("%.60q is a second key in one step; indent it further, or move it inside the braces of %.60s", name, pairs[0].Value.Name())
		case !known:
			pair.Key.Unknown("step", name, names)
		}
		// An empty body beside a second key is wrong indentation, which is reported above.
		if known && (len(pairs) == 1 || !pair.Value.IsNull()) {
			step.Action = kind.parse(p, pair.Value, slices.Concat(kind.Required, kind.OneOf, kind.Optional))
			step.Kind, step.Text = name, oneLine(pair.Value, step.Action)
			step.Action = p.bindLate(step.Action)
			p.arbitrary = p.arbitrary || step.Scope().Arbitrary
		}
	}
	return step
}

func oneLine(body yamlfile.Node, action Action) string {
	flow := "{}"
	if s, ok := action.(summarizer); ok {
		flow = s.summary(body)
	} else if !body.IsNull() {
		var err error
		if flow, err = body.Flow(); err != nil {
			body.Errorf("%s cannot be written on one line (%v); remove its YAML tags", body.Name(), err)
		}
	}
	return truncate.Chars(body.Name()+": "+flow, maxText)
}

func (p *Parser) host(node yamlfile.Node) string {
	if picked := mapOf[pickedHosts](&p.state); p.Hosts != nil && len(picked) > 0 {
		return node.OneOf("host", slices.Concat(slices.Sorted(maps.Keys(picked)), p.Hosts))
	} else if p.Hosts != nil {
		return node.OneOf("host", p.Hosts)
	}
	name := node.Word()
	if len(name) > validation.DNS1123LabelMaxLength {
		node.Errorf("host cannot be %q; a host's name has at most 63 characters, such as host-0", yamlfile.Excerpt(name))
		return ""
	}
	return strings.ToLower(name)
}

// machine reads the name of a machine that a step refers to.
func (p *Parser) machine(node yamlfile.Node) string {
	name := node.Word()
	if name != "" {
		p.machineRefs = append(p.machineRefs, node)
	}
	return name
}

// Finish reports the machine names that look like typos. Any other name that no step
// provisions is taken for a machine of the user's.
func (p *Parser) Finish() {
	provisioned, own := mapOf[provisionedNames](&p.state), map[string]bool{}
	for _, node := range p.machineRefs {
		name := node.Word()
		if provisioned[name] || own[name] {
			continue
		}
		valid := len(validation.IsDNS1123Subdomain(name)) == 0
		switch {
		case (!p.arbitrary || !valid) && node.Misspelled("machine", name, p.provisioned):
		case valid:
			own[name] = true
		default:
			Label(node)
		}
	}
}

// Label reads a DNS label. It also returns a bad one, so that later steps can refer to it.
func Label(node yamlfile.Node) string {
	name := node.Word()
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		node.Errorf("%s cannot be %.70q; use at most 63 lowercase letters, digits and inner hyphens, such as %q",
			node.Name(), name, AsLabel(name, "example"))
	}
	return name
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// AsLabel turns text into a DNS label, or returns fallback if nothing is left of it.
func AsLabel(text, fallback string) string {
	name := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "-"), "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-"), fallback)
}

// either returns the value of the one of two keys that a step must have.
func either(body yamlfile.Node, m yamlfile.Map, a, b string) yamlfile.Node {
	first, second := m.Get(a), m.Get(b)
	if first.Present() {
		second.Errorf("%s has both %s and %s; keep one of them", body.Name(), a, b)
		return first
	}
	if !second.Present() && m.Valid {
		body.Errorf("%s has neither %s nor %s; add one of them", body.Name(), a, b)
	}
	return second
}

func within(node yamlfile.Node) time.Duration {
	limit := node.Duration()
	if limit > maxWithin {
		node.Errorf("within cannot be %s; use at most 24h", yamlfile.Excerpt(node.Word()))
	}
	return cmp.Or(limit, DefaultWithin)
}

// lacksHost is false if either host is empty: that name was invalid, which has been
// reported, and might have been meant as any host.
func lacksHost(hosts map[string]bool, host string) bool {
	return host != "" && !hosts[host] && !hosts[""]
}
