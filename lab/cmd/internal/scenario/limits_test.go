package scenario

import (
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
)

// numbered repeats a text n times, with its number in place of each #.
func numbered(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", strconv.Itoa(i)))
	}
	return all.String()
}

func nested(n int, before, inner, after string) string {
	return strings.Repeat(before, n) + inner + strings.Repeat(after, n)
}

func objectWith(data string) string {
	return "{apiVersion: v1, kind: A, metadata: {name: a}, data: " + data + "}"
}

func applying(data string) string { return "apply: {manifest: " + objectWith(data) + "}" }

// parseWith reads a scenario for any hosts, in which every file holds the manifest.
func parseWith(text, manifest string) (Scenario, error) {
	return parse([]byte(text), "s.yaml", &step.Parser{ReadFile: func(string) ([]byte, error) { return []byte(manifest), nil }})
}

func TestWhatIsPastALimitIsOneProblem(t *testing.T) {
	const deep = "lists, maps and merge keys are nested more than 100 deep"
	var merges strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&merges, "- heal: &a%d {<<: *a%d}\n", i+1, i)
	}
	long := strings.Repeat("x", 1_000_000)
	for name, c := range map[string]struct{ text, manifest, want string }{
		"flow lists":        {text: steps(applying(nested(9000, "[", "", "]"))), want: "2: " + deep},
		"block lists":       {text: steps(nested(9000, "- ", "a", "")), want: "2: " + deep},
		"maps":              {text: steps(applying(nested(9000, "{a: ", "b", "}"))), want: "2: " + deep},
		"brackets":          {text: steps(m1, strings.Repeat("[", 20_000)), want: "3: " + deep},
		"depth by aliases":  {text: steps(applying("[&a " + nested(60, "[", "", "]") + ", " + nested(60, "[", "*a", "]") + "]")), want: "2: " + deep},
		"a chain of merges": {text: steps("heal: &a0 {}") + merges.String(), want: deep},
		"a deep manifest":   {text: steps("apply: {file: a}"), manifest: nested(9000, "[", "", "]"), want: "2: line 1 of a: " + deep},
		"a deep text":       {text: steps("apply: {manifest: '" + nested(9000, "[", "", "]") + "'}"), want: "2: line 1 of the manifest: " + deep},
		"steps":             {text: "steps:\n" + numbered(maxSteps+1, "- heal:\n"), want: "20002: a scenario can have at most 20000 steps"},
		"aliased values": {
			text: steps("&a exec: {command: &b ["+numbered(1000, "a,")+"]}") + numbered(200, "- exec: {command: *b}\n"),
			want: "122: the aliases make the file too large, by adding more than 120000",
		},
		"aliased text": {text: steps("exec: {shell: &a "+long+"}") + numbered(20, "- exec: {shell: *a}\n"), want: "10: the aliases and manifests make more than 8 MiB"},
		"manifests together": {
			text: "steps:\n" + numbered(20, "- apply: {file: a#}\n"), manifest: "# " + long + "\n" + objectWith("a"),
			want: "10: line 1 of a8: the aliases and manifests make more than 8 MiB",
		},
		"merges in merges": {
			text: steps(applying(nested(90, "{<<: ", "{"+numbered(4000, "k#: v,")+"}", "}"))), want: "2: this makes more than 300000 keys and values",
		},
		"an object":        {text: steps(applying("[&a [" + numbered(1000, "a,") + "]" + numbered(100, ", *a") + "]")), want: "2: the object has more than 100000 keys"},
		"an object's name": {text: steps("apply: {manifest: {apiVersion: v1, kind: A, metadata: {name: " + long[:5000] + "}}}"), want: "2: the object's metadata.name is 5000 bytes long"},
		"a name":           {text: "name: " + long + "\n" + steps(m1), want: "1: name is 1000000 bytes long; use at most 4096"},
		"a host":           {text: steps("netboot: {host: " + long[:64] + "}"), want: "a host's name has at most 63 characters"},
		"a path":           {text: steps("apply: {file: " + long + "}"), want: "2: file is 1000000 bytes long"},
		"tag directive":    {text: "\n%TAG ! " + long + "\n---\n" + steps(m1), want: "2: %TAG directives are not supported"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := parseWith(c.text, c.manifest)
			require.Error(t, err)
			require.Less(t, len(err.Error()), 300)
			assert.ErrorContains(t, err, c.want)
			assert.Regexp(t, `^s\.yaml:\d+: .+; .+$`, err.Error())
		})
	}
}

func TestWhatIsAtALimitIsRead(t *testing.T) {
	for name, text := range map[string]string{
		"depth":                   steps(applying(nested(95, "[", "", "]"))),
		"a long script":           steps("exec: {shell: " + strings.Repeat("x", 100_000) + "}"),
		"a large manifest, often": "steps:\n" + numbered(1000, "- apply: {file: a}\n"),
	} {
		_, err := parseWith(text, objectWith(strings.Repeat("x", 100_000)))
		assert.NoError(t, err, name)
	}
}

func TestALongDescriptionIsShownShortened(t *testing.T) {
	scenario, err := parseText("description: " + strings.Repeat("x", 5000) + "\n" + steps(m1))
	require.NoError(t, err)
	assert.Len(t, []rune(scenario.Description), maxDescription)
}

// Each word of each valid or invalid step is replaced by a long one, in turn.
func TestNoProblemQuotesMuch(t *testing.T) {
	texts := slices.Collect(maps.Keys(invalidFiles))
	for _, c := range everyStep {
		texts = append(texts, steps(m1, c.text))
	}
	texts = append(texts, steps("apply: {file: a}"), steps("provision: {machine: a}", "expect: {host: host-0, os: b}"))
	word := regexp.MustCompile(`[\w-]{1,30}\b`)
	for _, text := range texts {
		for _, place := range word.FindAllStringIndex(text, -1) {
			for _, long := range []string{strings.Repeat("q", 900), strings.Repeat("0", 900) + "99h"} {
				changed := text[:place[0]] + long + text[place[1]:]
				_, anyHost := parseWith(changed, "")
				_, ourHosts := parseText(changed)
				require.NotContains(t, fmt.Sprint(anyHost, ourHosts), long[:120], "in place of %q in %s", text[place[0]:place[1]], text)
			}
		}
	}
}

// shapes are files that grow with n, which is at most 10,000. Valid ones have no problem.
var shapes = map[string]struct {
	valid bool
	text  func(n int) string
}{
	"machines": {true, func(n int) string {
		return "steps:\n" + numbered(n, "- provision: {machine: m#}\n- expect: {host: h#, os: m#}\n")
	}},
	"own machines": {true, func(n int) string {
		return "steps:\n" + numbered(n, "- provision: {machine: m#}\n- release: {machine: the-users-own-#}\n")
	}},
	"faults": {true, func(n int) string {
		return "steps:\n" + numbered(n, "- fault: {kind: bmc-kill, host: h#}\n- heal: {host: h#}\n")
	}},
	"aliases":       {true, func(n int) string { return steps("&a {netboot: {host: h}}") + numbered(n, "- *a\n") }},
	"merges":        {true, func(n int) string { return steps("netboot: &a {host: h}") + numbered(n, "- netboot: {<<: *a}\n") }},
	"deep and wide": {true, func(n int) string { return steps(applying(nested(n/110, "{a: ", "["+numbered(5*n, "a,")+"]", "}"))) }},
	"keys":          {true, func(n int) string { return steps(applying("{" + numbered(4*n, "k#: v,") + "}")) }},
	"documents": {true, func(n int) string {
		return steps("apply: {manifest: " + strconv.Quote(numbered(n, objectWith("a")+"\n---\n")) + "}")
	}},
	"misspelled machines": {false, func(n int) string {
		return "steps:\n" + numbered(n, "- provision: {machine: machine-#}\n- release: {machine: mahcine-#}\n")
	}},
	"unknown machines": {false, func(n int) string {
		return "steps:\n" + numbered(n, "- provision: {machine: m#x}\n- expect: {host: h, os: the-other-#}\n")
	}},
	"unknown keys":  {false, func(n int) string { return steps("wait: {" + numbered(5*n, "k#: v,") + "}") }},
	"empty objects": {false, func(n int) string { return steps("apply: {manifest: [" + numbered(10*n, "{},") + "]}") }},
	"a late typo":   {false, func(n int) string { return "steps:\n" + numbered(10*n, "- heal:\n") + " - a: b: c\n- heal:\n" }},
	"an open quote": {false, func(n int) string { return "steps:\n" + nested(5*n, "- heal:\n", "- \"\n", "- heal:\n") }},
}

func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestALargerFileCostsNoMoreForEachByte(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			perByte := func(n int) float64 {
				text := shape.text(n)
				var err error
				cost := allocated(func() { _, err = parseWith(text, "") })
				require.Equal(t, shape.valid, err == nil, "%.300v", err)
				message := fmt.Sprint(err)
				assert.LessOrEqual(t, strings.Count(message, "\n"), 20)
				assert.Less(t, len(message), 40_000)
				return cost / float64(len(text))
			}
			assert.Less(t, perByte(440), 1.5*perByte(110))
		})
	}
}

// BenchmarkCheck shows that the time is linear too: MB/s does not fall as a file grows.
func BenchmarkCheck(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				text := shapes[name].text(n)
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					_, err := parseWith(text, "")
					require.Equal(b, shapes[name].valid, err == nil, "%.300v", err)
				}
			})
		}
	}
}
