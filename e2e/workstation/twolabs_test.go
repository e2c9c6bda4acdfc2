//go:build e2e && long

package workstation_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	cmd := command(t, suite.AsRoot(slices.Concat(line, args)...)...)
	cmd.Dir = dir
	return cmd
}

// TestAnInstalledLabBesideAnother ends the suite's lab, so it comes last.
func TestAnInstalledLabBesideAnother(t *testing.T) {
	suite.UseLab(t, ownLab)
	suite.Start(t)
	prefix, elsewhere := filepath.Join(t.TempDir(), "my tools"), t.TempDir()
	expect(t, 0, command(t, "make", "-C", suite.Checkout(), "install", "PREFIX="+prefix))
	require.Empty(t, expect(t, 0, withoutCheckout(t, elsewhere, "ls", suite.Checkout())))
	installed := func(args ...string) string {
		t.Helper()
		return expect(t, 0, withoutCheckout(t, elsewhere, slices.Concat([]string{filepath.Join(prefix, "bin", "b7lab"), "--name", secondLab}, args)...))
	}
	installed("down") // A run that was killed may have left it.
	t.Cleanup(func() { installed("down") })
	t.Log(installed("up", "--hosts", "1"))

	suite.B7lab(t, 0, "fault", "bmc-kill", "host-0")
	assert.Regexp(t, `host-0 .* down .*\nhost-1 .* up `, suite.B7lab(t, 0, "status"))
	assert.Regexp(t, `host-0 +Available +- +Off +up +0 +-\n$`, installed("status"))

	tilt := tiltUp(t, tree(suite.Checkout()), "status", "host-0")
	tilt.awaitOutput(t, "host-0", "fault bmc-kill")
	suite.B7lab(t, 0, "down")
	for _, name := range []string{"status", "host-0"} {
		tilt.awaitOutput(t, name, `the lab "e2e" has ended or died; .* make tilt`)
		suite.Eventually(t, suite.ClusterTimeout, func(t *assert.CollectT) { assert.Equal(t, "error", tilt.resource(t, name).Status.RuntimeStatus) })
	}
	tilt.quit()

	assert.Contains(t, installed("run", "cycle"), "1 of 1 passed")
	assert.FileExists(t, filepath.Join(elsewhere, "_artifacts", "junit.xml"))
	installed("down")
	assert.NoDirExists(t, "/var/lib/b7lab/"+secondLab)
}
