//go:build e2e && long

package workstation_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

const secondLab = suite.LabName + "-installed"

// withoutCheckout returns a command for which the checkout is an empty directory, and
// which has neither Go nor the checkout on its PATH.
func withoutCheckout(t *testing.T, dir string, args ...string) *exec.Cmd {
	line := []string{
		"unshare", "--mount", "sh", "-c", `mount -t tmpfs gone "$0" && exec "$@"`, suite.Checkout(),
		"setpriv", "--reuid=" + strconv.Itoa(os.Getuid()), "--regid=" + strconv.Itoa(os.Getgid()), "--init-groups",
		"env", "--ignore-environment", "PATH=/usr/bin:/bin",
	}
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "B7LAB_CACHE"} {
		line = append(line, name+"="+os.Getenv(name))
	}
	cmd := suite.Exec(t, suite.AsRoot(slices.Concat(line, args)...)...)
	cmd.Dir = dir
	return cmd
}

// TestAnInstalledLabBesideAnother ends the suite's lab, so it comes last.
func TestAnInstalledLabBesideAnother(t *testing.T) {
	prefix, elsewhere := filepath.Join(t.TempDir(), "my tools"), t.TempDir()
	installed := func(t *testing.T, args ...string) string {
		t.Helper()
		return suite.Run(t, 0, withoutCheckout(t, elsewhere, slices.Concat([]string{filepath.Join(prefix, "bin", "b7lab"), "--name", secondLab}, args)...))
	}
	ownenv.Test(t, features.New("two labs").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		run(t, "make", "-C", suite.Checkout(), "install", "PREFIX="+prefix)
		require.Empty(t, suite.Run(t, 0, withoutCheckout(t, elsewhere, "ls", suite.Checkout())))
		installed(t, "down") // A run that was killed may have left it.
		t.Log(installed(t, "up", "--hosts", "1"))
		require.DirExists(t, "/var/lib/b7lab/"+secondLab)
		return ctx
	}).Assess("a fault in the first, and its end, leave the second at work", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.B7lab(t, 0, "fault", "bmc-kill", "host-0")
		assert.Regexp(t, `host-0 .* down .*\nhost-1 .* up `, suite.B7lab(t, 0, "status"))
		assert.Regexp(t, `host-0 +Available +- +Off +up +0 +0 +0 +-\n$`, installed(t, "status"))

		tilt := tiltUp(t, tree(suite.Checkout()), "status", "host-0")
		tilt.waitForOutput(t, "host-0", "fault bmc-kill")
		suite.B7lab(t, 0, "down")
		assert.Equal(t, 1, tilt.awaitEnd())
		assert.Regexp(t, `(?m)^b7lab: the lab "e2e" has ended or died; .* make tilt$`, run(t, "cat", tilt.log))

		assert.Contains(t, installed(t, "run", "cycle"), "1 of 1 passed")
		assert.FileExists(t, filepath.Join(elsewhere, "_artifacts", "junit.xml"))
		return ctx
	}).Teardown(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		installed(t, "down")
		assert.NoDirExists(t, "/var/lib/b7lab/"+secondLab)
		return ctx
	}).Feature())
}
