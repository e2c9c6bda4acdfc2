package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

type element struct{ *html.Node }

func timelineOf(t *testing.T, r Run) element {
	t.Helper()
	_, timeline := written(t, r)
	root, err := html.Parse(strings.NewReader(timeline))
	require.NoError(t, err)
	return element{root}
}

func (e element) attr(name string) string {
	if i := slices.IndexFunc(e.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return e.Attr[i].Val
	}
	return ""
}

// all finds elements by a path of tags and .classes.
func (e element) all(path string) []element {
	first, rest, deeper := strings.Cut(path, " ")
	var found []element
	for node := range e.Descendants() {
		child := element{node}
		class, byClass := strings.CutPrefix(first, ".")
		switch {
		case node.Type != html.ElementNode:
		case byClass && !slices.Contains(strings.Fields(child.attr("class")), class):
		case !byClass && first != "*" && node.Data != first:
		case deeper:
			found = append(found, child.all(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

func (e element) texts(path string) []string {
	var texts []string
	for _, found := range e.all(path) {
		var words []string
		for node := range found.Descendants() {
			if node.Type == html.TextNode {
				words = append(words, strings.Fields(node.Data)...)
			}
		}
		texts = append(texts, strings.Join(words, " "))
	}
	return texts
}

func (e element) attrs(path, name string) []string {
	var values []string
	for _, found := range e.all(path) {
		values = append(values, found.attr(name))
	}
	return values
}

func TestTheOverviewPutsFailuresFirstAndShowsWhenEachRan(t *testing.T) {
	doc := timelineOf(t, runOf(
		Scenario{Name: "never", Outcome: Skipped},
		scenario(),
		Scenario{Name: "late", Outcome: Failed, Failure: "too late\nstate: Error", Began: at(50), Took: seconds(150)},
	))
	assert.Equal(t, []string{"failed Beskar7 Lab 1 failed, 1 passed, 1 skipped"}, doc.texts("h1"))
	assert.Equal(t, []string{"default", "KVM", "2026-03-04 10:00:00 UTC", "200.0 s"}, doc.texts("header dd"))
	assert.Equal(t, []string{"late failed 150.0 s too late", "one passed 100.0 s", "never skipped"}, doc.texts("nav a"))
	assert.Equal(t, []string{"left:25%;width:75%", "left:0%;width:50%"}, doc.attrs("nav .band", "style"))
	assert.Equal(t, []string{"#scenario-3", "#scenario-2", "#scenario-1"}, doc.attrs("nav a", "href"))
	assert.Equal(t, []string{"scenario-3", "scenario-2", "scenario-1"}, doc.attrs("section", "id"))
	assert.Equal(t, []string{"too late state: Error"}, doc.texts(".failure"))
	assert.Empty(t, doc.all("section")[2].all(".lane"), "a skipped scenario has no time to show")
	assert.Empty(t, timelineOf(t, runOf(scenario())).all("nav"))
}

func TestStepsAreDrawnAndListed(t *testing.T) {
	s := scenario()
	s.Steps = []Step{
		{Line: 4, Text: "hold", Outcome: Passed, Began: at(0), Took: seconds(0.002)},
		{Line: 5, Text: "wait", Outcome: Passed, Began: at(1), Took: seconds(59)},
		{Line: 6, Text: "expect", Outcome: Failed, Began: at(60), Took: seconds(1)},
		{Line: 7, Text: "heal", Outcome: Skipped},
		{Text: "clean up", Outcome: Passed, Began: at(61), Took: seconds(39)},
	}
	doc := timelineOf(t, runOf(s))
	assert.Equal(t, []string{
		"4 hold 2 ms passed", "5 wait 59.0 s passed", "6 expect 1.0 s failed", "7 heal skipped", "clean up 39.0 s passed",
	}, doc.texts(".steps li"))
	assert.Equal(t, []string{"", "5 · wait", "clean up", "", "6 · expect"}, doc.texts(".step"))
	assert.Equal(t, []string{
		"left:0%", "left:1%;width:59%", "left:61%;width:39%", "left:60%;width:1%", "left:60%;--tier:1",
	}, doc.attrs(".step", "style"))
	assert.Equal(t, "#"+doc.attrs(".steps li", "id")[2], doc.attrs(".callout a", "href")[0])
	assert.Equal(t, []string{"left:61%"}, doc.attrs(".host .stop", "style"))
}

func TestEachHostHasItsLaneAndConsole(t *testing.T) {
	doc := timelineOf(t, runOf(scenario(
		eventWithText(-1, journal.Console, "", "from an earlier scenario"),
		eventWithText(2.5, journal.Console, "", "\x1b[1miPXE\x1b[0m"),
		about("host-1", "", eventWithText(3, journal.Console, "", "other")),
		about("", "", event(4, journal.Fault, "manager-kill")),
		eventWithText(5, journal.Violation, "one-consumer", "claimed twice"),
	)))
	assert.Equal(t, []string{"Whole lab", "host-0", "host-1"}, doc.texts("h3"))
	assert.Equal(t, []string{"manager-kill"}, doc.texts(".lab .pin"))
	hosts := doc.all(".host")
	assert.Equal(t, []string{"2.50 iPXE"}, hosts[0].texts(".console .line"))
	assert.Equal(t, []string{"3.00 other"}, hosts[1].texts(".console .line"))
	assert.Equal(t, []string{"5.00 s: claimed twice"}, hosts[0].attrs(".violations .pin", "title"))
	assert.Equal(t, []string{
		"Seconds Host Kind Event", "2.50 host-0 console iPXE", "3.00 host-1 console other",
		"4.00 fault manager-kill", "5.00 host-0 violation claimed twice",
	}, doc.texts(".events tr"))
}

func TestAFloodOfEventsIsBounded(t *testing.T) {
	s := scenario()
	for i := range 10_000 {
		when := float64(i) / 100
		s.Events = append(s.Events,
			eventWithText(when, journal.BMC, "GET", "GET /redfish/v1 200"), eventWithText(when, journal.Console, "", fmt.Sprint("line ", i)))
	}
	s.Events = append(s.Events, eventWithText(100, journal.Console, "", strings.Repeat("x", 1<<20)))
	doc := timelineOf(t, runOf(s))
	assert.Len(t, doc.all(".track .tick"), pixels)
	assert.Equal(t, []string{"Earlier lines left out: 9601", "Earlier events left out: 19001"}, doc.texts(".note"))
	lines := doc.texts("samp")
	require.Len(t, lines, maxConsoleLines)
	assert.Equal(t, []string{"line 9999", strings.Repeat("x", lineLimit-1) + "…"}, lines[maxConsoleLines-2:])
	assert.Len(t, doc.all(".events tr"), 1+maxEvents)
}

func TestEmptyRuns(t *testing.T) {
	assert.Equal(t, []string{"skipped Beskar7 Lab No scenarios"}, timelineOf(t, Run{}).texts("h1"))

	doc := timelineOf(t, Run{Scenarios: []Scenario{
		{Outcome: Passed, Steps: []Step{{Outcome: Passed}}},
		{Outcome: Interrupted, Hosts: []string{"host-0"}},
	}})
	assert.Equal(t, []string{"interrupted Beskar7 Lab 1 interrupted, 1 passed"}, doc.texts("h1"))
	assert.Equal(t, []string{"left:0%", "left:0%", "left:0%"}, doc.attrs(".band", "style"))
	assert.Equal(t, []string{"Nothing happened to this host.", "No output."}, doc.texts(".note"))
}

func TestUntrustedTextStaysTextOnASelfContainedPage(t *testing.T) {
	const markup = `"></script></style><img src=x onerror=alert(1)>`
	const hostile = markup + "\x1b[31m\x1b]0;t\a\x00\xff\u202e"
	s := Scenario{
		Name: hostile, Description: hostile, Source: hostile, Outcome: Failed, Failure: hostile + "\n" + hostile,
		Began: began, Took: seconds(100), Hosts: []string{hostile},
		Steps: []Step{{Line: 1, Text: hostile, Outcome: Failed, Began: began}},
	}
	for _, kind := range []journal.Kind{
		journal.State, journal.Connection, journal.Machine, journal.Power, journal.BMC, journal.Netboot, journal.Download,
		journal.Console, journal.Heal, journal.Fault, journal.Action, journal.Decoy, journal.Violation, hostile,
	} {
		s.Events = append(s.Events, about(hostile, hostile, eventWithText(1, kind, hostile, hostile)))
	}
	r := runOf(s, s)
	r.Lab, r.Accelerator = hostile, hostile
	doc := timelineOf(t, r)

	shown := markup + "\\x1b]0;t\\a\\x00\ufffd\\u202e"
	for _, path := range []string{"dd", "h2", "h3", ".failure strong", ".failure pre", ".steps code", "samp", "td"} {
		assert.Contains(t, doc.texts(path), shown, path)
	}
	for _, e := range doc.all("*") {
		assert.NotContains(t, []string{"script", "img", "link", "iframe", "object", "form"}, e.Data)
		for _, a := range e.Attr {
			assert.Regexp(t, `^(class|style|title|id|href|lang|charset|http-equiv|name|content|open|tabindex|aria-label|data-kind)$`, a.Key)
		}
		assert.Regexp(t, `^(#[a-z0-9-]+)?$`, e.attr("href"))
	}
	assert.Contains(t, doc.attrs("meta", "content"), "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'")
	_, source := written(t, r)
	assert.NotRegexp(t, "url\\(|@import|https?:|ZgotmplZ|[\x00\a\x1b\u202e]", source)
}
