// Package scenario reads scenario files, and holds the built-in ones. Package step
// defines the steps, and package runner runs them.
package scenario

import (
	"cmp"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

// Scenario is a file that has been parsed and validated.
type Scenario struct {
	Name, Description string
	// Source is the file's path as it was given, or the name of a built-in one.
	Source string
	// Dir is where commands run: the file's directory, or empty for the current one.
	Dir   string
	Steps []step.Step
	// Move marks the rehearsal of clusterctl move. It has no Steps, since what it
	// does depends on where the cluster's node lands.
	Move bool
}

// MoveRehearsal returns the one built-in scenario that has no file, and needs two clusters.
func MoveRehearsal() Scenario {
	return Scenario{
		Name: "move", Source: "move", Move: true,
		Description: "clusterctl move takes a live cluster to the target and back, and harms nothing.",
	}
}

// Hosts returns the hosts that the steps name.
func (s Scenario) Hosts() sets.Set[string] {
	names := sets.New[string]()
	for _, item := range s.Steps {
		names.Insert(item.Scope().Host, item.Scope().OtherHost)
	}
	return names.Delete("")
}

// Machines returns the machines that the steps name.
func (s Scenario) Machines() sets.Set[string] {
	names := sets.New[string]()
	for _, item := range s.Steps {
		names.Insert(item.Scope().Machine)
	}
	return names.Delete("")
}

const (
	// maxDescription is how much of a description is shown.
	maxDescription = 1000
	// maxSteps has room for the longest round of chaos.
	maxSteps = 20_000
)

func parse(data []byte, source string, p *step.Parser) (Scenario, error) {
	file := yamlfile.New(source)
	top := file.Document(data).Map("name", "description", "steps")
	base := filepath.Base(source)
	scenario := Scenario{
		Name:   cmp.Or(step.Label(top.Get("name")), step.AsLabel(strings.TrimSuffix(base, filepath.Ext(base)), "scenario")),
		Source: source,
		Dir:    p.Dir,
	}
	if description := top.Get("description"); !description.IsNull() {
		scenario.Description = truncate.Middle(strings.TrimSpace(description.Raw()), maxDescription)
	}
	items := top.Need("steps").List("a step")
	if len(items) > maxSteps {
		items[maxSteps].Errorf("a scenario can have at most %d steps, and this has %d; move those from here on to another file", maxSteps, len(items))
		return Scenario{}, file.Err()
	}
	for _, item := range items {
		if item.Stopped() {
			break
		}
		scenario.Steps = append(scenario.Steps, p.Parse(item))
	}
	p.Finish()
	if err := file.Err(); err != nil {
		return Scenario{}, err
	}
	return scenario, nil
}
