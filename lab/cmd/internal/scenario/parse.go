package scenario

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

const (
	// maxText is the length of a Step's Text.
	maxText = 120
	// maxDescription is how much of a description is shown.
	maxDescription = 1000
	// maxSteps has room for the longest round of chaos.
	maxSteps = 20_000
)

// origin is where a scenario comes from, and the lab that it is for.
type origin struct {
	source, dir string
	hosts       []string
	read        func(path string) ([]byte, error)
}

// parser remembers what the steps so far have done.
type parser struct {
	origin
	provisioned, held, summed nameSet
	faults                    faultSet
	// manifests holds the objects of each file that has been read, by its path.
	manifests map[string][]*unstructured.Unstructured
	// ownMachines is set by a step that may create machines in its own way.
	ownMachines bool
	// mentions name machines that have to come from somewhere.
	mentions []yamlfile.Node
}

var stepKinds = []struct {
	name string
	read func(*parser, yamlfile.Node) any
}{
	{"provision", (*parser).provision},
	{"release", (*parser).release},
	{"hold", (*parser).hold},
	{"resume", (*parser).resume},
	{"fault", (*parser).fault},
	{"heal", (*parser).heal},
	{"netboot", (*parser).netboot},
	{"checksum", (*parser).checksum},
	{"manager", (*parser).manager},
	{"apply", (*parser).apply},
	{"exec", (*parser).exec},
	{"wait", (*parser).wait},
	{"expect", (*parser).expect},
}

func stepNames() []string {
	var names []string
	for _, kind := range stepKinds {
		names = append(names, kind.name)
	}
	return names
}

func parse(data []byte, from origin) (Scenario, error) {
	file := yamlfile.New(from.source)
	top := file.Document(data).Map("name", "description", "steps")
	base := filepath.Base(from.source)
	scenario := Scenario{
		Name:   cmp.Or(label(top.Get("name")), asLabel(strings.TrimSuffix(base, filepath.Ext(base)), "scenario")),
		Source: from.source,
		Dir:    from.dir,
	}
	if description := top.Get("description"); !description.IsNull() {
		scenario.Description = truncate.Middle(strings.TrimSpace(description.Raw()), maxDescription)
	}
	p := &parser{origin: from}
	items := top.Need("steps").List("a step")
	if len(items) > maxSteps {
		items[maxSteps].Errorf("a scenario can have at most %d steps, and this has %d; move those from here on to another file", maxSteps, len(items))
		return Scenario{}, file.Err()
	}
	for _, item := range items {
		if item.Stopped() {
			break
		}
		scenario.Steps = append(scenario.Steps, p.step(item))
	}
	p.checkMentions()
	if err := file.Err(); err != nil {
		return Scenario{}, err
	}
	return scenario, nil
}

func (p *parser) step(item yamlfile.Node) Step {
	step := Step{Line: item.Line()}
	names := stepNames()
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
		kind := slices.Index(names, name)
		switch {
		case i > 0 && kind >= 0:
			pair.Key.Errorf(`%s is a second key in one step; start a new step with "- %[1]s:"`, name)
		case i > 0:
			pair.Key.Errorf("%.60q is a second key in one step; indent it further, or move it inside the braces of %.60s", name, pairs[0].Value.Name())
		case kind < 0:
			pair.Key.Unknown("step", name, names)
		}
		// A body with no value may have lost its keys to the step, which is said above.
		if kind >= 0 && (len(pairs) == 1 || !pair.Value.IsNull()) {
			step.Action = stepKinds[kind].read(p, pair.Value)
			step.Text = text(pair.Value, step.Action)
		}
	}
	return step
}

func text(body yamlfile.Node, action any) string {
	flow := "{}"
	if apply, ok := action.(Apply); ok {
		flow = apply.summary(body)
	} else if !body.IsNull() {
		var err error
		if flow, err = body.Flow(); err != nil {
			body.Errorf("%s cannot be written on one line (%v); remove its YAML tags", body.Name(), err)
		}
	}
	line := []rune(body.Name() + ": " + flow)
	if len(line) > maxText {
		line = append(line[:maxText-1], '…')
	}
	return string(line)
}

func (p *parser) host(node yamlfile.Node) string {
	if p.hosts != nil {
		return node.OneOf("host", p.hosts)
	}
	name := node.Word()
	if len(name) > validation.DNS1123LabelMaxLength {
		node.Errorf("host cannot be %q; a host's name has at most 63 characters, such as host-0", yamlfile.Excerpt(name))
		return ""
	}
	return strings.ToLower(name)
}

// machine reads the name of a machine that a step refers to.
func (p *parser) machine(node yamlfile.Node) string {
	name := node.Word()
	if name != "" {
		p.mentions = append(p.mentions, node)
	}
	return name
}

// checkMentions tells a slip from the name of a machine that is the user's own.
func (p *parser) checkMentions() {
	var own nameSet
	for _, node := range p.mentions {
		name := node.Word()
		if p.provisioned.has(name) || own.has(name) {
			continue
		}
		valid := len(validation.IsDNS1123Subdomain(name)) == 0
		switch {
		case (!p.ownMachines || !valid) && node.Misspelled("machine", name, p.provisioned.list):
		case valid:
			own.add(name)
		default:
			label(node)
		}
	}
}

// label reads a DNS label. It also returns a bad one, so that later steps can refer to it.
func label(node yamlfile.Node) string {
	name := node.Word()
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		node.Errorf("%s cannot be %.70q; use at most 63 lowercase letters, digits and inner hyphens, such as %q",
			node.Name(), name, asLabel(name, "example"))
	}
	return name
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

func asLabel(text, otherwise string) string {
	name := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "-"), "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-"), otherwise)
}
