package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
)

const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a, labels: }\nimmutable: yes\nstringData:\n  pin: '0123'\n  key: |2\n\n     hunter2\n    é\n"

func indent(text, by string) string { return by + strings.ReplaceAll(text, "\n", "\n"+by) }

func TestEveryFormOfApplyGivesWhatKubectlWould(t *testing.T) {
	want, err := objectyaml.Decode([]byte(secret))
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(utf16(t, strings.ReplaceAll("---\n"+secret+"---\n", "\n", "\r\n"))), 0o600))
	path := filepath.Join(dir, "s.yaml")
	require.NoError(t, os.WriteFile(path, []byte(steps(
		"apply: {file: a.yaml}",
		"apply: {manifest: "+strconv.Quote(secret)+"}",
		"apply:\n    manifest: &a\n"+indent(secret, "      "),
		"apply: {manifest: [*a, *a]}",
	)), 0o600))

	scenario, err := Load(path, nil)
	require.NoError(t, err)
	assert.Equal(t, []step.Step{
		{Line: 2, Kind: "apply", Text: "apply: {file: a.yaml}", Action: step.Apply{Objects: want}},
		{Line: 3, Kind: "apply", Text: "apply: {manifest: [Secret/a]}", Action: step.Apply{Objects: want}},
		{Line: 4, Kind: "apply", Text: "apply: {manifest: [Secret/a]}", Action: step.Apply{Objects: want}},
		{Line: 17, Kind: "apply", Text: "apply: {manifest: [Secret/a, Secret/a]}", Action: step.Apply{Objects: append(want, want...)}},
	}, scenario.Steps)
}

func TestValuesOfAManifestKeepTheirTypes(t *testing.T) {
	manifest := secret + "data:\n"
	for i, value := range []string{
		"2001-12-14T21:59:43Z", "2001-12-14", "1:30", "1,000", "a, b", "http://a/b?c#d", "a[0]", "-a", "?a", ":a", "~", "", "''", "no", "'no'",
		"0o17", "017", "1_000", "1e3", ".5", "!!str 1", "!!binary aGk=", "- a\n    -\n    - - b", "a\n    b", ">\n    a\n\n    b", strings.Repeat("k", 200) + ": v",
	} {
		manifest += fmt.Sprintf("  %d:\n    %s\n", i, value)
	}
	want, err := objectyaml.Decode([]byte(manifest))
	require.NoError(t, err)
	scenario, err := parseWith(steps("apply: {file: a}"), manifest)
	require.NoError(t, err)
	assert.Equal(t, step.Apply{Objects: want}, scenario.Steps[0].Action)
}

func TestProblemsOfAManifestQuoteNoValue(t *testing.T) {
	const head = "apiVersion: v1, kind: Secret, metadata: {name: a}"
	for body, want := range map[string]string{
		"{manifest: {kind: hunter2, metadata: {name: a}}}":         "2: the object has no apiVersion",
		"{manifest: {apiVersion: v1, kind: A, metadata: hunter2}}": "2: the object's metadata.name is not text",
		"{manifest: [hunter2]}":                                    "2: this is not a Kubernetes object",
		"{manifest: hunter2}":                                      "2: line 1 of the manifest: this is not a Kubernetes object",
		"{manifest: '# hunter2'}":                                  "2: the manifest holds no object",
		`{manifest: "a: 1\nb: *hunter2"}`:                          "2: line 2 of the manifest: an alias names no earlier anchor",
		`{manifest: "a: hunter2\na: hunter2"}`:                     `2: line 2 of the manifest: the key "a" is already on line 1`,
		"{manifest: {" + head + ", data: !!int hunter2}}":          "2: the object has a key or a value that JSON cannot hold",
		"{" + head + ", data: hunter2}":                            "2: apply holds an object itself",
		`{file: "kind: Secret\ndata: hunter2"}`:                    "2: file has several lines",
		"{file: a.yaml}":                                           "2: file does not exist",
		"{}":                                                       "2: apply has neither file nor manifest",
	} {
		_, err := parseText(steps("apply: " + body))
		if assert.ErrorContains(t, err, want, body) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
