package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/internal/hostdeps/hostdepstest"
)

// fixture is a set-up on an imaginary Debian machine with a real toolbox.
type fixture struct {
	*setup
	files fstest.MapFS
	// transcript holds the set-up's messages and, after "$ ", its commands.
	transcript transcript
	// programs fake the commands, by name.
	programs map[string]func(command) (string, error)
}

// transcript takes writes from several goroutines.
type transcript struct {
	strings.Builder
	mu sync.Mutex
}

func (t *transcript) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Builder.Write(text)
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{programs: map[string]func(command) (string, error){}}
	f.setup = &setup{box: toolbox(filepath.Join(t.TempDir(), "my tools")), out: &f.transcript}
	f.host, f.files = hostdepstest.Debian()
	f.run = func(_ context.Context, c command) (string, error) {
		fmt.Fprintln(&f.transcript, "$", strings.Join(c.args, " "))
		if program := f.programs[filepath.Base(c.args[0])]; program != nil {
			return program(c)
		}
		return "", errors.New("no such program: " + c.args[0])
	}
	f.programs["go"] = fakeGo("v1.0.0")
	return f
}

func (f *fixture) openBox(t *testing.T) {
	closeBox, err := f.box.open(t.Context(), func() {})
	require.NoError(t, err)
	t.Cleanup(closeBox)
}

func (f *fixture) content(t *testing.T, name string) string {
	return filetest.Read(t, f.box.path(name))
}

// addConda installs a client whose programs hold the specs that it was given.
func (f *fixture) addConda(name string) {
	f.files["home/me/bin/"+name] = &fstest.MapFile{Mode: 0o755}
	f.programs[name] = func(c command) (string, error) {
		if c.args[1] != "create" {
			return "", nil
		}
		specs := &fstest.MapFile{Data: []byte(strings.Join(c.args[slices.Index(c.args, "conda-forge")+1:], " "))}
		return "", os.CopyFS(after("--prefix", c), fstest.MapFS{
			"bin/kube-apiserver": specs, "bin/kubectl": specs, "bin/kubelet": specs, "bin/tilt": specs,
		})
	}
}

func fakeGo(clusterAPIVersion string) func(command) (string, error) {
	return func(c command) (string, error) {
		switch c.args[1] {
		case "build":
			return "", os.WriteFile(after("-o", c), []byte(c.args[len(c.args)-1]+" "+clusterAPIVersion), 0o755)
		case "install":
			name, _, _ := strings.Cut(filepath.Base(c.args[2]), "@")
			gobin := strings.TrimPrefix(c.env[len(c.env)-1], "GOBIN=")
			return "", os.WriteFile(filepath.Join(gobin, name), []byte(c.args[2]), 0o755)
		}
		return `{"Require": [
			{"Path": "go.etcd.io/etcd/server/v3", "Version": "v3.6.0"},
			{"Path": "sigs.k8s.io/cluster-api", "Version": "` + clusterAPIVersion + `"},
			{"Path": "sigs.k8s.io/kind", "Version": "v0.1.0"}]}`, nil
	}
}

func after(flag string, c command) string { return c.args[slices.Index(c.args, flag)+1] }

func names(t *testing.T, dir string) []string {
	found, err := fs.Glob(os.DirFS(dir), "*")
	require.NoError(t, err)
	return found
}

func TestASystemThatCannotWorkGetsNothing(t *testing.T) {
	for cause, test := range map[string]struct {
		change    func(*fixture)
		canBeUsed []string
	}{
		"linux/arm64":      {func(f *fixture) { f.host.Platform = "linux/arm64" }, []string{"test", "lint"}},
		"jammy is too old": {func(f *fixture) { f.files["etc/os-release"].Data = []byte("ID=ubuntu\nVERSION_CODENAME=jammy") }, []string{"test", "lint"}},
		"kernel is 5.10":   {func(f *fixture) { f.files["proc/sys/kernel/osrelease"] = &fstest.MapFile{Data: []byte("5.10")} }, []string{"test", "release"}},
	} {
		f := newFixture(t)
		test.change(f)
		require.ErrorContains(t, f.install(t.Context(), []string{"test", "lab"}), cause)
		assert.Empty(t, f.transcript.String(), "no command may run")
		assert.NoDirExists(t, string(f.box))
		assert.NoError(t, f.checkSystem(test.canBeUsed))
	}
}

func TestTheTestsNeedNoLabPackageAndNoSudo(t *testing.T) {
	f := newFixture(t)
	f.addConda("micromamba")
	delete(f.files, "usr/bin/podman")
	t.Setenv("TMPDIR", t.TempDir())

	require.NoError(t, f.install(t.Context(), []string{"test"}))

	assert.Equal(t, []string{".versions", "clusterctl", "etcd", "kube-apiserver", "kubectl"}, names(t, string(f.box)))
	assert.Equal(t, "kubernetes-server=="+kubernetesVersion+" kubernetes-client=="+kubernetesVersion, f.content(t, "kubectl"))
	assert.Contains(t, f.transcript.String(), "--override-channels --channel conda-forge")
	assert.NotContains(t, f.transcript.String(), "sudo")
	assert.Empty(t, names(t, os.TempDir()), "the conda environment must be gone")
}

func TestAReleaseNeedsALabsToolsButNotItsPackages(t *testing.T) {
	f := newFixture(t)
	for _, file := range []string{"bin/podman", "bin/mmdebstrap", "lib/python3/dist-packages/libvirt.py", "lib/python3.11/ensurepip/__init__.py"} {
		delete(f.files, "usr/"+file)
	}
	plan := func(goal string) (missing string, toolNames []string) {
		needs, tools, err := f.plan(t.Context(), []string{goal})
		require.NoError(t, err)
		for _, tool := range tools {
			toolNames = append(toolNames, tool.name)
		}
		return hostdeps.Describe(f.host.Missing(needs)), toolNames
	}

	missing, tools := plan("release")
	assert.Equal(t, "mmdebstrap, Python's venv and ensurepip modules (Debian: python3-venv)", missing)
	_, labTools := plan("lab")
	assert.Equal(t, labTools, tools)
}

func TestTheDemoNeedsNothingThatOnlyClustersUse(t *testing.T) {
	toolsOf := func(goals ...string) (names []string) {
		_, tools, err := newFixture(t).plan(t.Context(), goals)
		require.NoError(t, err)
		for _, tool := range tools {
			names = append(names, tool.name)
		}
		return names
	}
	assert.ElementsMatch(t, toolsOf("demo", "lab"), append(toolsOf("demo"), "clusterctl",
		"capi-kubeadm-bootstrap", "capi-kubeadm-bootstrap.yaml", "capi-kubeadm-control-plane", "capi-kubeadm-control-plane.yaml"))
}

func TestTheSushyEnvironmentIsTriedWithLibvirtOnlyWhereThatIsInstalled(t *testing.T) {
	f := newFixture(t)
	succeed := func(command) (string, error) { return "", nil }
	f.programs["python3"], f.programs["python"] = succeed, succeed
	create := func() string {
		f.transcript.Reset()
		require.NoError(t, f.sushy().create(t.Context(), filepath.Join(t.TempDir(), "sushy")))
		return f.transcript.String()
	}

	assert.Contains(t, create(), "import sushy_tools.emulator.main, libvirt\n")
	delete(f.files, "usr/lib/python3/dist-packages/libvirt.py")
	assert.Contains(t, create(), "import sushy_tools.emulator.main\n")
}

func TestOnlyWhatIsAbsentOrOutdatedIsInstalled(t *testing.T) {
	f := newFixture(t)
	f.addConda("conda")
	again := func() string {
		f.transcript.Reset()
		require.NoError(t, f.install(t.Context(), []string{"test"}))
		return f.transcript.String()
	}
	again()
	assert.Regexp(t, `^(\$ go mod edit -json \S+\n)+$`, again())

	f.programs["go"] = fakeGo("v1.1.0")
	assert.NotContains(t, again(), "conda")
	assert.Equal(t, "sigs.k8s.io/cluster-api/cmd/clusterctl v1.1.0", f.content(t, "clusterctl"))

	require.NoError(t, os.Remove(f.box.path("kubectl")))
	assert.NotContains(t, again(), "go build")
	assert.Equal(t, "kubernetes-client=="+kubernetesVersion, f.content(t, "kubectl"))
}

func TestLintersAreBuiltWithoutConda(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.install(t.Context(), []string{"lint"}))
	assert.Equal(t, "github.com/rhysd/actionlint/cmd/actionlint@v"+actionlintVersion, f.content(t, "actionlint"))
	assert.Contains(t, f.content(t, "golangci-lint"), "/v2/cmd/golangci-lint@v"+golangciLintVersion)
}

func TestAFailingCondaIsNamed(t *testing.T) {
	f := newFixture(t)
	f.addConda("mamba")
	f.programs["mamba"] = func(command) (string, error) { return "", errors.New("no route") }
	assert.ErrorContains(t, f.install(t.Context(), []string{"tilt"}), "no route\nfix /home/me/bin/mamba, or take it off PATH")
}

func TestBadGoalsChangeNothing(t *testing.T) {
	f := newFixture(t)
	require.ErrorContains(t, f.install(t.Context(), nil), "no goal given; choose among")
	require.ErrorContains(t, f.install(t.Context(), []string{"lint", "labs"}), `unknown goal "labs"`)
	f.programs["go"] = func(command) (string, error) { return "{}", nil }
	require.ErrorContains(t, f.install(t.Context(), []string{"lint"}), "root of the checkout")
	assert.NoDirExists(t, string(f.box))
}

func TestADirectoryIsReplacedWholeOrNotAtAll(t *testing.T) {
	f := newFixture(t)
	f.openBox(t)
	install := func(version string, outcome error) (tool, error) {
		env := tool{name: "env", version: pinned(version)}
		require.NoError(t, os.RemoveAll(f.box.scratch(env.name)))
		return env, f.box.install(env, func(dir string) error {
			return errors.Join(os.CopyFS(dir, fstest.MapFS{version: {}}), outcome)
		})
	}
	first, err := install("1", nil)
	require.NoError(t, err)

	_, err = install("2", errors.New("disk full"))
	require.EqualError(t, err, "cannot install env: disk full")
	assert.True(t, f.box.has(first))
	assert.Equal(t, []string{"1"}, names(t, f.box.path("env")))

	_, err = install("3", nil)
	require.NoError(t, err)
	assert.False(t, f.box.has(first))
	assert.Equal(t, []string{"3"}, names(t, f.box.path("env")))
}

func TestASecondSetUpWaitsForTheFirst(t *testing.T) {
	box := toolbox(t.TempDir())
	closeFirst, err := box.open(t.Context(), func() { t.Error("nothing to wait for") })
	require.NoError(t, err)

	waited := false
	closeSecond, err := box.open(t.Context(), func() { waited = true; closeFirst() })
	require.NoError(t, err)
	closeSecond()
	assert.True(t, waited)
}

func TestTheSushyEnvironmentFollowsTheSystemPython(t *testing.T) {
	f := newFixture(t)
	before := f.sushy().version()
	f.files["usr/bin/python3"].Data = []byte("python3.13")
	assert.NotEqual(t, before, f.sushy().version())
}

func TestAFailedCommandShowsTheEndOfItsOutput(t *testing.T) {
	_, err := runCommand(t.Context(), cmd("sh", "-c", `seq 100; echo "$WHY" >&2; exit 3`).withEnv("WHY=no space"))
	require.ErrorContains(t, err, "exit status 3\n    81\n")
	assert.ErrorContains(t, err, "    100\n    no space")
}
