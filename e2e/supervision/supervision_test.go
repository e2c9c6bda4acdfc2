//go:build e2e && long

// Package supervision_test runs b7lab as a user does, and watches the machine
// for anything that a lab changes or leaves behind.
package supervision_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// guard starts a test with no lab, and checks at its end that the machine's
// network and mounts are as they were. It returns them.
func guard(t *testing.T) map[string]string {
	require.NoError(t, suite.Lab().Down(t.Context()))
	before := surroundings(t)
	t.Cleanup(func() {
		require.NoError(t, suite.Lab().Down(context.Background()))
		assert.Equal(t, before, surroundings(t))
	})
	suite.Watch(t)
	return before
}

func TestDemoThenUpAgainThenDown(t *testing.T) {
	before := guard(t)
	shown := suite.B7lab(t, 0, "demo")
	t.Log(shown)
	assert.Contains(t, shown, "tiny: provider-id=b7://default/host-")
	running := measure(t)
	running.assertRuns(t, "kube-apiserver", "libvirtd", "qemu-system", "sushy_tools", "dnsmasq")
	assert.Equal(t, before, surroundings(t), "while the lab runs")

	t.Run("the lab has no route out", func(t *testing.T) {
		routes := suite.B7lab(t, 0, "exec", "--", "cat", "/proc/net/route")
		assert.Contains(t, routes, "prov0")
		assert.NotRegexp(t, `(?m)^\S+\s+00000000\s`, routes)
	})
	t.Run("exec runs as the user, with the lab's environment, and passes the status on", func(t *testing.T) {
		out := suite.B7lab(t, 7, "exec", "--", "sh", "-c", `id -u; kubectl config current-context; echo "$1"; exit 7`, "sh", "$(a b)")
		assert.Equal(t, strconv.Itoa(os.Getuid())+"\nmgmt\n$(a b)\n", out)
	})
	t.Run("env and example work from a shell on the host", func(t *testing.T) {
		shell := suite.Command(t)
		shell.Path, shell.Args = "/bin/sh", []string{"sh", "-ec", `eval "$("$0" env)"; b7lab example machine | kubectl apply --dry-run=server -f -`, shell.Path}
		out, err := shell.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Contains(t, string(out), "machine.cluster.x-k8s.io/example created")
	})
	t.Run("logs", func(t *testing.T) {
		assert.Contains(t, suite.B7lab(t, 0, "logs", "manager"), "Deploying")
		assert.Contains(t, suite.B7lab(t, 0, "logs", "dhcp"), "DHCPACK")
		assert.Contains(t, suite.B7lab(t, 0, "logs", "bmc", "host-2"), "GET /redfish/v1/Systems")
		assert.Contains(t, suite.B7lab(t, 1, "logs", "console", "host-9"), "host-0, host-1, host-2")
	})
	t.Run("a second up changes nothing", func(t *testing.T) {
		was := suite.B7lab(t, 0, "status", "-o", "json")
		suite.B7lab(t, 0, "up")
		assert.Contains(t, suite.B7lab(t, 1, "up", "--hosts", "5"), "b7lab --name e2e down")
		assert.JSONEq(t, was, suite.B7lab(t, 0, "status", "-o", "json"))

		var status lab.Status
		require.NoError(t, json.Unmarshal([]byte(was), &status))
		assert.Equal(t, running.supervisor, status.SupervisorPID)
		var states []string
		for _, host := range status.Hosts {
			states = append(states, host.State+"/"+host.Power)
		}
		assert.ElementsMatch(t, []string{"Ready/On", "Available/Off", "Available/Off"}, states)
	})

	suite.B7lab(t, 0, "down")
	running.assertGone(t)
	assert.Contains(t, suite.B7lab(t, 0, "down"), "not running")
	assert.Contains(t, suite.B7lab(t, 0, "logs", "dhcp"), "DHCPACK", "logs outlive the lab")
}

func TestCtrlCHalfwayThroughUp(t *testing.T) {
	guard(t)
	up := suite.Command(t, "up", "--hosts", "1")
	output, err := up.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, up.Start())
	var shown strings.Builder
	for lines := bufio.NewScanner(output); !strings.Contains(shown.String(), "Deploying Cluster API"); {
		require.True(t, lines.Scan(), "up ended early:\n%s", &shown)
		shown.WriteString(lines.Text() + "\n")
	}
	halfway := measure(t)
	halfway.assertRuns(t, "kube-apiserver", "libvirtd")

	require.NoError(t, up.Process.Signal(syscall.SIGINT))
	rest, _ := io.ReadAll(output)
	require.Error(t, up.Wait())
	assert.Equal(t, 130, up.ProcessState.ExitCode(), "%s", rest)
	halfway.assertGone(t)
	suite.B7lab(t, 0, "down")
}

func TestKilledSupervisor(t *testing.T) {
	guard(t)
	upAndKill := func() footprint {
		suite.B7lab(t, 0, "up", "--hosts", "1")
		running := measure(t)
		asRoot(t, "kill", "-9", strconv.Itoa(running.supervisor))
		require.Eventually(t, func() bool {
			out, _ := suite.Command(t, "status").CombinedOutput()
			return strings.Contains(string(out), "its supervisor was killed")
		}, suite.ClusterTimeout, 100*time.Millisecond)
		return running
	}
	// The second up starts from what the first one left, as it would after a reboot.
	first, second := upAndKill(), upAndKill()
	suite.B7lab(t, 0, "down")
	first.assertGone(t)
	second.assertGone(t)
}

func TestFailedStepShowsItsLog(t *testing.T) {
	guard(t)
	// The real helper files, but for a BMC emulator that cannot start.
	bin := t.TempDir()
	files, err := filepath.Glob(suite.Checkout("bin", "tools", "*"))
	require.NoError(t, err)
	python := filepath.Join(bin, "tools", "sushy", "bin", "python")
	require.NoError(t, os.MkdirAll(filepath.Dir(python), 0o755))
	require.NoError(t, os.WriteFile(python, []byte("#!/bin/sh\necho 'ImportError: no module named libvirt' >&2\nexit 1\n"), 0o755))
	for _, file := range append(files, suite.Checkout("bin", "b7lab"), suite.Checkout("bin", "manager"), suite.Checkout("bin", "inspector")) {
		if name := strings.TrimPrefix(file, suite.Checkout("bin")); name != "/tools/sushy" {
			require.NoError(t, os.Symlink(file, filepath.Join(bin, name)))
		}
	}
	broken, err := lab.New(lab.Options{Name: suite.LabName, BinDir: bin})
	require.NoError(t, err)

	err = broken.Up(t.Context(), lab.Config{Hosts: 1})
	require.ErrorContains(t, err, "ImportError: no module named libvirt")
	assert.ErrorContains(t, err, filepath.Join(broken.LogDir(), "bmc-host-0.log"))
	assertNoLab(t)
}
