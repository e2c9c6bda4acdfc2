package scenario

import (
	"bytes"
	"fmt"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

// Script is a scenario file that is written while it runs. Each step is parsed from
// its text, so that the saved file does the same again.
type Script struct {
	// Head is the scenario without its steps.
	Head   Scenario
	parser step.Parser
	text   bytes.Buffer
	lines  int
}

// NewScript begins a file that would be saved at path. Its steps may name these hosts.
func NewScript(path, name, description string, hosts []string) *Script {
	s := &Script{Head: Scenario{Name: name, Description: description, Source: path}, parser: step.Parser{Hosts: hosts}}
	fmt.Fprintf(&s.text, "name: %s\ndescription: %q\nsteps:\n", name, description)
	s.lines = bytes.Count(s.text.Bytes(), []byte("\n"))
	return s
}

// Add appends a step that is written on one line.
func (s *Script) Add(line string) (step.Step, error) {
	file := yamlfile.New(s.Head.Source)
	added := s.parser.Parse(file.Document([]byte(line)))
	s.lines++
	added.Line = s.lines
	fmt.Fprintf(&s.text, "  - %s\n", line)
	return added, file.Err()
}

// Text returns the file so far.
func (s *Script) Text() []byte { return s.text.Bytes() }
