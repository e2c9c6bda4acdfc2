package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
)

type junitTotals struct {
	Name      string `xml:"name,attr"`
	Tests     int    `xml:"tests,attr"`
	Failures  int    `xml:"failures,attr"`
	Errors    int    `xml:"errors,attr"`
	Skipped   int    `xml:"skipped,attr"`
	Time      string `xml:"time,attr"`
	Timestamp string `xml:"timestamp,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitTotals
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Out     string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

const suiteName = "b7lab"

func (r Run) junit(w io.Writer) error {
	suite := junitSuite{
		junitTotals: junitTotals{
			Name: suiteName, Tests: len(r.Scenarios),
			Failures: r.count(Failed), Errors: r.count(Interrupted), Skipped: r.count(Skipped),
			Time: junitTime(r.Took), Timestamp: r.Began.UTC().Format(time.RFC3339),
		},
		Properties: []junitProperty{{"lab", r.Lab}, {"accelerator", r.Accelerator}},
	}
	for _, s := range r.Scenarios {
		suite.Cases = append(suite.Cases, s.junitCase())
	}
	data, err := xml.MarshalIndent(junitSuites{junitTotals: suite.junitTotals, Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	return err
}

func (s Scenario) junitCase() junitCase {
	var out strings.Builder
	for _, step := range s.Steps {
		took, where := duration(step.Took), ""
		if step.Outcome == Skipped {
			took = ""
		}
		if step.Line > 0 {
			where = fmt.Sprintf("line %d: ", step.Line)
		}
		fmt.Fprintf(&out, "%-11s %8s  %s%s\n", step.Outcome, took, where, printable.Text(step.Text))
	}
	c := junitCase{Name: printable.Text(s.Name), Class: suiteName, File: s.Source, Time: junitTime(s.Took), Out: out.String()}
	summary, _ := s.summary()
	problem := &junitProblem{Message: cmp.Or(summary, string(s.Outcome)), Text: printable.Text(s.Failure)}
	switch s.Outcome {
	case Failed:
		c.Failure = problem
	case Interrupted:
		c.Error = problem
	case Skipped:
		c.Skipped = problem
	}
	return c
}

func junitTime(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
