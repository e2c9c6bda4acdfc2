package release

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundle"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func TestOnlyProgramsThatWereCompiledHereHaveTheirModulesLicences(t *testing.T) {
	// A test's own program names no modules.
	etcd := tool(t, "etcd")
	for program, quoted := range map[string]bool{tools.Etcd: true, tools.Kubelet: false} {
		text, err := moduleNotices(t.Context(), bundle.Bundle{program: {Source: etcd}})
		require.NoError(t, err)
		_, entry, _ := strings.Cut(string(text), "\n"+program+"\n")
		entry, _, _ = strings.Cut(entry, "\n\n")
		assert.Contains(t, entry, "    go.etcd.io/bbolt@v")
		assert.Equal(t, !quoted, strings.Contains(entry, "It came prebuilt"), program)
		assert.Equal(t, quoted, strings.Contains(string(text), "Ben Johnson"), "bbolt's copyright, for %s", program)
		assert.Contains(t, string(text), tools.Kubectl+"\n"+prebuiltNotice+"    Its build information cannot be read")
	}
}

func TestAProgramsModules(t *testing.T) {
	info := &debug.BuildInfo{Main: debug.Module{Path: "main", Version: "v1.0.0"}, Deps: []*debug.Module{
		{Path: "old", Version: "v1.0.0", Replace: &debug.Module{Path: "fork", Version: "v2.0.0"}},
		{Path: "staged", Version: "(devel)"},
	}}
	assert.Equal(t, []string{"fork@v2.0.0"}, modulesOf(info))
	info.Main.Sum = "h1:downloaded"
	assert.Equal(t, []string{"main@v1.0.0", "fork@v2.0.0"}, modulesOf(info))
}

func TestAModuleThatCannotBeHadStopsTheRelease(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	_, err := findSources(t.Context(), []string{"example.com/gone@v1.0.0"})
	assert.ErrorContains(t, err, "example.com/gone@v1.0.0")
}

func TestEachLicenceIsQuotedOnce(t *testing.T) {
	text, err := quoteLicences(map[string]string{
		"a@v1": filetest.Dir(t, map[string]string{"LICENSE": "shared terms\n", "forked/COPYING.txt": "fork's terms", "testdata/LICENSE": "unused"}),
		"b@v1": filetest.Dir(t, map[string]string{"License.md": "shared terms", "NOTICE": "b's notice"}),
		"c@v1": filetest.Dir(t, map[string]string{"license.go": "unused"}),
	})
	require.NoError(t, err)
	for _, want := range []string{"a@v1: LICENSE\nb@v1: License.md\n", "shared terms", "fork's terms", "b's notice", "c@v1 came with no licence file"} {
		assert.Equal(t, 1, strings.Count(string(text), want), want)
	}
	assert.NotContains(t, string(text), "unused")
}
