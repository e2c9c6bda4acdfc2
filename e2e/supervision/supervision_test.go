//go:build e2e && long

// Package supervision_test runs b7lab as a user does, and watches the machine
// for anything that a lab changes or leaves behind.
package supervision_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(withoutLab, suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

// withoutLab starts a test with no lab, and checks at its end that the machine's
// network and mounts are as they were.
func withoutLab(ctx context.Context, _ *envconf.Config, t *testing.T) (context.Context, error) {
	require.NoError(t, suite.Lab().Down(ctx))
	before := machineSettings(t)
	t.Cleanup(func() {
		require.NoError(t, suite.Lab().Down(ctx))
		assert.Equal(t, before, machineSettings(t))
	})
	suite.SaveLogsOnFailure(t)
	return ctx, nil
}

func TestDemoThenUpAgainThenDown(t *testing.T) {
	var running labProcesses
	testenv.Test(t, features.New("b7lab demo").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		before := machineSettings(t)
		shown := suite.B7lab(t, 0, "demo")
		t.Log(shown)
		assert.Contains(t, shown, "tiny: provider-id=b7://default/host-")
		running = findLab(t, "kube-apiserver", "libvirtd", "qemu-system", "sushy_tools", "dnsmasq")
		assert.Equal(t, before, machineSettings(t), "while the lab runs")
		return ctx
	}).Assess("the lab has no route out", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		routes := suite.B7lab(t, 0, "exec", "--", "cat", "/proc/net/route")
		assert.Contains(t, routes, "prov0")
		assert.NotRegexp(t, `(?m)^\S+\s+00000000\s`, routes)
		return ctx
	}).Assess("exec runs as the user, with the lab's environment, and passes the status on", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		out := suite.B7lab(t, 7, "exec", "--", "sh", "-c", `id -u; kubectl config current-context; echo "$1"; exit 7`, "sh", "$(a b)")
		assert.Equal(t, strconv.Itoa(os.Getuid())+"\nmgmt\n$(a b)\n", out)
		return ctx
	}).Assess("env and example work from a shell on the host", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		shell := suite.Command(t)
		shell.Path, shell.Args = "/bin/sh", []string{"sh", "-ec", `eval "$("$0" env)"; b7lab example machine | kubectl apply --dry-run=server -f -`, shell.Path}
		assert.Contains(t, suite.Run(t, 0, shell), "machine.cluster.x-k8s.io/example created")
		return ctx
	}).Assess("logs", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		assert.Contains(t, suite.B7lab(t, 0, "logs", "manager"), "Deploying")
		assert.Contains(t, suite.B7lab(t, 0, "logs", "dhcp"), "DHCPACK")
		assert.Contains(t, suite.B7lab(t, 0, "logs", "bmc", "host-2"), "GET /redfish/v1/Systems")
		assert.Contains(t, suite.B7lab(t, 1, "logs", "console", "host-9"), "host-0, host-1, host-2")
		return ctx
	}).Assess("what a cluster needs is added when one is asked for", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		sh := suite.Shell(t.TempDir())
		assert.NotContains(t, sh.Run(t, `kubectl get namespaces; echo "$BESKAR7_TARGET_IMAGE_URL"`), "kubeadm")
		shell := suite.Command(t)
		shell.Path, shell.Args = "/bin/sh", []string{"sh", "-ec", `eval "$("$0" env)"; b7lab example cluster | kubectl apply --dry-run=server -f -`, shell.Path}
		assert.Contains(t, suite.Run(t, 0, shell), "kubeadmcontrolplane.controlplane.cluster.x-k8s.io/example created")
		assert.Contains(t, sh.Run(t, `echo "$BESKAR7_TARGET_IMAGE_URL"`), "kubeadm.raw.zst")
		return ctx
	}).Assess("a second up changes nothing", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		was := suite.B7lab(t, 0, "status", "-o", "json")
		suite.B7lab(t, 0, "up")
		assert.Contains(t, suite.B7lab(t, 1, "up", "--hosts", "5"), "b7lab --name e2e down")
		assert.JSONEq(t, was, suite.B7lab(t, 0, "status", "-o", "json"))

		var status lab.Status
		require.NoError(t, json.Unmarshal([]byte(was), &status))
		assert.Equal(t, running[0].pid, status.SupervisorPID)
		var states []string
		for _, host := range status.Hosts {
			states = append(states, host.State+"/"+host.Power)
		}
		assert.ElementsMatch(t, []string{"Ready/On", "Available/Off", "Available/Off"}, states)
		return ctx
	}).Assess("down leaves only the logs", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.B7lab(t, 0, "down")
		assertGone(t, running)
		assert.Contains(t, suite.B7lab(t, 0, "down"), "not running")
		assert.Contains(t, suite.B7lab(t, 0, "logs", "dhcp"), "DHCPACK")
		return ctx
	}).Feature())
}

func TestCtrlCHalfwayThroughUp(t *testing.T) {
	testenv.Test(t, features.New("an interrupted up").Assess("leaves nothing", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		up := suite.Command(t, "up", "--hosts", "1")
		output := suite.StartUntil(t, up, "Deploying Cluster API")
		halfway := findLab(t, "kube-apiserver", "libvirtd")
		require.NoError(t, up.Process.Signal(syscall.SIGINT))
		remainder, _ := io.ReadAll(output)
		require.Error(t, up.Wait())
		assert.Equal(t, 130, up.ProcessState.ExitCode(), "%s", remainder)
		assertGone(t, halfway)
		suite.B7lab(t, 0, "down")
		return ctx
	}).Feature())
}

func TestKilledSupervisor(t *testing.T) {
	testenv.Test(t, features.New("b7lab down").Assess("removes what is left", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		var all labProcesses
		// The second up starts from what the first one left, as it would after a reboot.
		for range 2 {
			suite.B7lab(t, 0, "up", "--hosts", "1")
			running := findLab(t)
			all = append(all, running...)
			asRoot(t, "kill", "-9", strconv.Itoa(running[0].pid))
			suite.WaitFor(t, suite.ClusterTimeout, func(context.Context) (string, error) {
				out, _ := suite.Command(t, "status").CombinedOutput()
				return string(out), nil
			}, regexp.MustCompile("its supervisor was killed").MatchString)
		}
		suite.B7lab(t, 0, "down")
		assertGone(t, all)
		return ctx
	}).Feature())
}

func TestFailedStepShowsItsLog(t *testing.T) {
	bin := t.TempDir()
	testenv.Test(t, features.New("a BMC emulator that cannot start").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		files, err := filepath.Glob(suite.Checkout("bin", "tools", "*"))
		require.NoError(t, err)
		programs, err := filepath.Glob(suite.Checkout("bin", "*"))
		require.NoError(t, err)
		python := filepath.Join(bin, "tools", "sushy", "bin", "python")
		require.NoError(t, os.MkdirAll(filepath.Dir(python), 0o755))
		require.NoError(t, os.WriteFile(python, []byte("#!/bin/sh\necho 'ImportError: no module named libvirt' >&2\nexit 1\n"), 0o755))
		for _, file := range append(files, programs...) {
			if name := strings.TrimPrefix(file, suite.Checkout("bin")); name != "/tools" && name != "/tools/sushy" {
				require.NoError(t, os.Symlink(file, filepath.Join(bin, name)))
			}
		}
		return ctx
	}).Assess("fails up with its log", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		broken, err := lab.New(lab.Options{Name: suite.LabName, BinDir: bin})
		require.NoError(t, err)
		err = broken.Up(ctx, lab.Config{Hosts: 1})
		require.ErrorContains(t, err, "ImportError: no module named libvirt")
		assert.ErrorContains(t, err, filepath.Join(broken.LogDir(), "bmc-host-0.log"))
		assertGone(t, nil)
		return ctx
	}).Feature())
}
