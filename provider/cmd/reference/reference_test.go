package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// renderKinds makes a CRD of each pair of a kind and the schema of its spec.
func renderKinds(specs map[string]string) (string, error) {
	const crd = `spec: {group: example.com, scope: Namespaced, names: {kind: %s, plural: things, shortNames: [th]}, versions: [
  {name: v1, schema: {openAPIV3Schema: {description: A thing., properties: {metadata: {type: object}, spec: %s}}}}]}`
	files := fstest.MapFS{}
	for name, spec := range specs {
		files["crd/bases/"+name+".yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, crd, name, spec)}
	}
	var p page
	err := p.kinds(files)
	return p.String(), err
}

func TestFieldsShowTheirRules(t *testing.T) {
	text, err := renderKinds(map[string]string{"Thing": `{type: object, required: [port],
  x-kubernetes-validations: [{rule: "has(self.a)", message: set a}, {rule: "has(self.b)"}], properties: {
    port: {type: integer, format: int32, minimum: 0, maximum: 65535, default: 6443, description: "Is\n<port>.\n\nHistory."},
    mode: {type: string, enum: [a, b], pattern: "^a|b$", minLength: 1},
    tags: {type: object, additionalProperties: {type: string, maxLength: 63}},
    disks: {type: array, maxItems: 8, x-kubernetes-list-map-keys: [id], items: {type: object, properties: {id: {type: string}}}}}}`})
	require.NoError(t, err)
	assert.Contains(t, text, "| [Thing](#thing) | `example.com/v1` | `things`, `th` | Namespaced |\n")
	assert.Contains(t, text, strings.Join([]string{
		"|---|",
		"| `spec` | object |  |  | set a; `has(self.b)` |  |",
		"| `spec.disks` | list of object |  |  | items ≤ 8; unique `id` |  |",
		"| `spec.disks[].id` | string |  |  |  |  |",
		"| `spec.mode` | string |  |  | length ≥ 1; one of `a`, `b`; matches `^a\\|b$` |  |",
		"| `spec.port` | int32 | yes | `6443` | 0 to 65535 | Is \\<port>. |",
		"| `spec.tags` | map of string |  |  | each: length ≤ 63 |  |",
	}, "\n"))
}

func TestSharedShapesAreShownOnce(t *testing.T) {
	const (
		address = `{type: object, properties: {type: {type: string}, address: {type: string, description: "Short. Long."}}}`
		spec    = `{type: object, properties: {size: {type: integer}, first: ` + address + `, all: {type: array, items: ` + address + `}}}`
	)
	text, err := renderKinds(map[string]string{
		"Thing":    spec,
		"Template": `{type: object, properties: {same: ` + spec + `, other: ` + strings.Replace(spec, "integer", "string", 1) + `}}`,
	})
	require.NoError(t, err)
	assert.Contains(t, text, "| `spec.same` | [Thing's spec](#thing) |")
	assert.NotContains(t, text, "spec.same.")
	assert.Contains(t, text, "| `spec.other.size` | string |", "a spec that differs is shown in full")
	assert.Contains(t, text, "| `spec.all` | list of [MachineAddress](#machineaddress) |")
	assert.Equal(t, 1, strings.Count(text, "address` | string |  |  |  | Short. |"), text)
}

func TestAnUnknownRuleStopsTheGenerator(t *testing.T) {
	_, err := renderKinds(map[string]string{"Thing": `{properties: {size: {type: integer, multipleOf: 2}}}`})
	assert.ErrorContains(t, err, `Thing.yaml: json: unknown field "multipleOf"`)
}

func TestMetadataShowsValuesForNames(t *testing.T) {
	groups, err := readConstants(fstest.MapFS{
		"other.go": {Data: []byte("package api\n// Elsewhere is no key, unlike Bare.\nconst Elsewhere = \"far\"")},
		metadataFile: {Data: []byte(`package api
// The keys.
const (
	// Mode and Twin hold Fast or
	// Elsewhere.
	Mode = "x/mode"
	Twin = "x/twin"
	Bare = "x/bare"
)
// The values.
const Fast = "fast"
// Zone is a label.
const Zone = "x/zone"`)},
	})
	require.NoError(t, err)
	var p page
	p.metadata(groups)
	assert.Equal(t, "\n## Annotations, labels and finalizers\n\nThe keys.\n\n"+
		"- `x/mode` and `x/twin` hold `fast` or `far`.\n- `x/bare`\n\n`x/zone` is a label.\n", p.String())
}

func TestFlagsShowTheirDefaults(t *testing.T) {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.Duration("wait", time.Minute, "How long.")
	set.Bool("loud", true, "Say more.")
	set.Func("only", "A `list` of names. (default all)", func(string) error { return nil })
	var p page
	p.flags(set)
	assert.Contains(t, p.String(), "| `--loud` | boolean | `true` | Say more. |\n"+
		"| `--only` | list | all | A list of names. |\n| `--wait` | duration | `1m0s` | How long. |\n")
}

func TestMetricsAreSortedByName(t *testing.T) {
	var p page
	p.metrics([]metrics.Definition{
		{Name: "b_total", Type: "counter", Help: "Bees.", Labels: []string{"hive", "outcome"}},
		{Name: "a", Type: "gauge", Help: "Ants."},
	})
	assert.Contains(t, p.String(), "| `a` | gauge |  | Ants. |\n| `b_total` | counter | `hive`, `outcome` | Bees. |\n")
}

func TestPagesAreTheSameInAnyEnvironment(t *testing.T) {
	generate := func(value string) map[string]string {
		for _, variable := range []string{"POD_NAMESPACE", "KUBECONFIG", "HTTPS_PROXY", "HOME"} {
			t.Setenv(variable, value)
		}
		dir, pages := t.TempDir(), map[string]string{}
		require.NoError(t, writePages(dir))
		for name, sample := range map[string]string{
			"api.md": "`spec.redfishConnection.address`", "flags.md": "`--bootstrap-url-base`", "metrics.md": "`beskar7_host_claim_attempts_total`",
		} {
			content, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Contains(t, string(content), sample)
			pages[name] = string(content)
		}
		return pages
	}
	assert.Equal(t, generate("one"), generate("another"))
}
