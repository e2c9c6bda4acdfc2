package tilt

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func save(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

func TestOnlyASaveThatMattersIsGeneratedOrApplied(t *testing.T) {
	loop := stoppedLoop(t)
	t.Chdir(t.TempDir())
	const marker = "// +kubebuilder:rbac:verbs=get\n"
	for _, next := range []struct{ path, content, want string }{
		{"api/v1/types.go", "type A struct{}", "generated applied "},
		{"api/v1/types.go", "type B struct{}", "generated "},
		{"api/v1/types_test.go", "x", ""},
		{"api/v1/zz_generated.deepcopy.go", "x", ""},
		{"provider/internal/controller/host/host.go", "func a() {}\n", ""},
		{"provider/internal/controller/host/host.go", marker + "func a() {}\n", "generated "},
		{"provider/internal/controller/host/host.go", marker + "func b() {}\n", ""},
		{"provider/config/rbac/role.yaml", "rules: []", "applied "},
	} {
		save(t, next.path, next.content)
		done := ""
		require.NoError(t, loop.ifChanged(generatedStamp, generatorInput, func() error { done += "generated "; return nil }))
		require.NoError(t, loop.ifChanged(appliedStamp, manifestInput, func() error { done += "applied "; return nil }))
		assert.Equal(t, next.want, done, next)
	}
}

func TestAFailedGeneratorChangesNoFileAndRunsAgain(t *testing.T) {
	loop := stoppedLoop(t)
	t.Chdir(t.TempDir())
	const role = "provider/config/rbac/role.yaml"
	save(t, role, "whole")
	for range 2 {
		require.ErrorContains(t, loop.ifChanged(generatedStamp, generatorInput, func() error {
			return rollBackOnFailure(func() error {
				save(t, role, "half")
				return errors.New("syntax error")
			})
		}), "syntax error")
	}
	content, err := os.ReadFile(role)
	require.NoError(t, err)
	assert.Equal(t, "whole", string(content))
}
