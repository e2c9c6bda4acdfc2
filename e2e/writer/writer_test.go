//go:build e2e

// Package writer_test runs those tests of the inspector's image writer that need
// root, for loop devices and mounts. It needs no lab.
package writer_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// The tests are beside the writer, which no other part may import.
const writer = "../../inspector-image/internal/deploy"

func run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := suite.Exec(t, args...)
	cmd.Dir = writer
	return suite.Run(t, 0, cmd)
}

// build compiles as the user, so that root leaves nothing in Go's cache.
func build(t *testing.T, tags string) (program string, tests []string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), "deploy.test")
	run(t, "go", "test", "-c", "-tags="+tags, "-o", program, ".")
	return program, strings.Fields(run(t, program, "-test.list=^Test"))
}

// TestWriter has a subtest for each test that the build tag keeps from make test.
func TestWriter(t *testing.T) {
	_, unprivileged := build(t, "")
	program, tests := build(t, "e2e")
	tests = slices.DeleteFunc(tests, func(name string) bool { return slices.Contains(unprivileged, name) })
	require.NotEmpty(t, tests)

	for _, name := range tests {
		t.Run(strings.TrimPrefix(name, "TestWriter"), func(t *testing.T) {
			// A mount namespace takes its mounts with it, however the test ends.
			args := []string{"env", "PATH=" + hostdeps.Path(), "unshare", "--mount", program, "-test.v", "-test.timeout=5m", "-test.run=^" + name + "$"}
			out := run(t, suite.AsRoot(args...)...)
			assert.Contains(t, out, "--- PASS: "+name+" ")
			assert.NotContains(t, out, "--- SKIP")
		})
	}
}
