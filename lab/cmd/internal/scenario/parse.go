package scenario

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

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
