package report

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"

	"github.com/beskar7-lab/beskar7/internal/printable"
)

const suiteName = "b7lab"

// junitProblems names the element for each outcome that needs one.
var junitProblems = map[Outcome]string{Failed: "failure", Interrupted: "error", Skipped: "skipped"}

// junit does without the types of go-junit-report, which cannot name a test case's file.
func (r Run) junit(w io.Writer) error {
	doc := etree.NewDocument()
	doc.WriteSettings = etree.WriteSettings{CanonicalEndTags: true, CanonicalText: true, CanonicalAttrVal: true}
	doc.CreateProcInst("xml", `version="1.0" encoding="UTF-8"`)
	suites := doc.CreateElement("testsuites")
	suite := suites.CreateElement("testsuite")
	for _, totals := range []*etree.Element{suites, suite} {
		totals.CreateAttr("name", suiteName)
		totals.CreateAttr("tests", strconv.Itoa(len(r.Scenarios)))
		totals.CreateAttr("failures", strconv.Itoa(r.count(Failed)))
		totals.CreateAttr("errors", strconv.Itoa(r.count(Interrupted)))
		totals.CreateAttr("skipped", strconv.Itoa(r.count(Skipped)))
		totals.CreateAttr("time", junitTime(r.Took))
		totals.CreateAttr("timestamp", r.Began.UTC().Format(time.RFC3339))
	}
	properties := suite.CreateElement("properties")
	addNamed(properties, "property", "lab").CreateAttr("value", r.Lab)
	addNamed(properties, "property", "accelerator").CreateAttr("value", r.Accelerator)
	for _, s := range r.Scenarios {
		s.addTestCase(suite)
	}
	doc.Indent(2)
	_, err := doc.WriteTo(w)
	return err
}

func (s Scenario) addTestCase(suite *etree.Element) {
	testCase := addNamed(suite, "testcase", printable.Text(s.Name))
	testCase.CreateAttr("classname", suiteName)
	if s.Source != "" {
		testCase.CreateAttr("file", s.Source)
	}
	testCase.CreateAttr("time", junitTime(s.Took))
	if tag := junitProblems[s.Outcome]; tag != "" {
		summary, _ := s.summary()
		problem := testCase.CreateElement(tag)
		problem.CreateAttr("message", cmp.Or(summary, string(s.Outcome)))
		problem.SetText(printable.Text(s.Failure))
	}
	var out strings.Builder
	for _, step := range s.Steps {
		where := ""
		if step.Line > 0 {
			where = fmt.Sprintf("line %d: ", step.Line)
		}
		fmt.Fprintf(&out, "%-11s %8s  %s%s\n", step.Outcome, took(step.Outcome, step.Took), where, printable.Text(step.Text))
	}
	if out.Len() > 0 {
		testCase.CreateElement("system-out").SetText(out.String())
	}
}

func addNamed(parent *etree.Element, tag, name string) *etree.Element {
	return parent.CreateElement(tag).CreateAttr("name", name).Element()
}

func junitTime(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
