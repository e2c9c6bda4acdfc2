//go:build e2e

// Package writer_test runs those tests of the inspector's image writer and eraser that need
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

// The tests are beside their packages, which no other part may import.
const packages = "../../inspector-image/internal"

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	cmd := suite.Exec(t, args...)
	cmd.Dir = filepath.Join(packages, name)
	return suite.Run(t, 0, cmd)
}

// build compiles as the user, so that root leaves nothing in Go's cache.
func build(t *testing.T, name, tags string) (program string, tests []string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), name+".test")
	run(t, name, "go", "test", "-c", "-tags="+tags, "-o", program, ".")
	return program, strings.Fields(run(t, name, program, "-test.list=^Test"))
}

func TestWriter(t *testing.T) { runPrivileged(t, "deploy", "e2e") }

func TestEraser(t *testing.T) { runPrivileged(t, "erase", "e2e") }

// runPrivileged has a subtest for each test of a package that the build tags keep from make test.
func runPrivileged(t *testing.T, pkg, tags string) {
	_, unprivileged := build(t, pkg, "")
	program, tests := build(t, pkg, tags)
	tests = slices.DeleteFunc(tests, func(name string) bool { return slices.Contains(unprivileged, name) })
	require.NotEmpty(t, tests)

	for _, name := range tests {
		t.Run(strings.TrimPrefix(name, t.Name()), func(t *testing.T) {
			// A mount namespace takes its mounts with it, however the test ends.
			args := []string{"env", "PATH=" + hostdeps.Path(), "unshare", "--mount", program, "-test.v", "-test.timeout=15m", "-test.run=^" + name + "$"}
			out := run(t, pkg, suite.AsRoot(args...)...)
			assert.Contains(t, out, "--- PASS: "+name+" ")
			assert.NotContains(t, out, "--- SKIP")
		})
	}
}
