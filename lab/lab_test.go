package lab

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// absent returns a lab whose files would be in a temporary directory.
func absent(t *testing.T) *Lab {
	t.Setenv("B7LAB_CACHE", filepath.Join(t.TempDir(), "cache"))
	l, err := New(Options{Name: "mine", BinDir: t.TempDir()})
	require.NoError(t, err)
	l.paths.Dir, l.paths.Logs = filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "logs")
	return l
}

func TestNameComesFromTheOptionsThenTheEnvironment(t *testing.T) {
	for _, c := range []struct{ option, env, want string }{{"", "", "default"}, {"", " two\r\n", "two"}, {"one", "two", "one"}} {
		t.Setenv("B7LAB_NAME", c.env)
		l, err := New(Options{Name: c.option})
		require.NoError(t, err)
		assert.Equal(t, c.want, l.Name())
	}
}

func TestUpRefusesMissingToolsBeforeAnythingStarts(t *testing.T) {
	l := absent(t)
	err := l.Up(t.Context(), Config{})
	require.ErrorContains(t, err, "kubeadm")
	assert.ErrorContains(t, err, "make setup")
	assert.NoDirExists(t, os.Getenv("B7LAB_CACHE"))
}

func TestALabThatIsNotRunningSaysHowToStartIt(t *testing.T) {
	l := absent(t)
	_, err := l.Status(t.Context())
	require.ErrorIs(t, err, ErrNotRunning)
	assert.EqualError(t, err, `the lab "mine" is not running; start it with: b7lab --name mine up`)
	assert.NoError(t, l.Down(t.Context()))
	_, err = l.Console(t.Context(), "host-0")
	require.ErrorIs(t, err, ErrNotRunning)

	require.NoError(t, os.Mkdir(l.paths.Dir, 0o700))
	_, err = l.Env(t.Context())
	require.ErrorIs(t, err, ErrNotRunning)
	assert.ErrorContains(t, err, "its supervisor was killed")
}

func TestALabOfAnotherVersionNamesTheRemedy(t *testing.T) {
	l := absent(t)
	lock, err := l.paths.Lock()
	require.NoError(t, err)
	defer lock.Close()
	listener, err := net.Listen("unix", l.paths.Socket())
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = bufio.NewReader(conn).ReadString('}')
			fmt.Fprint(conn, `{"Final": true}`)
		}
	}()
	assert.EqualError(t, l.Up(t.Context(), Config{}),
		"the lab was started by a b7lab with another version of the control protocol; run b7lab --name mine down, then b7lab --name mine up")
}

func TestLogsOfALabThatHasEnded(t *testing.T) {
	l := absent(t)
	require.NoError(t, os.Mkdir(l.LogDir(), 0o700))
	for _, part := range []string{"bmc-host-0", "console-host-0"} {
		require.NoError(t, os.WriteFile(l.paths.Log(part), []byte(part), 0o600))
	}
	console, err := l.Console(t.Context(), "host-0")
	require.NoError(t, err)
	assert.NoError(t, console.Close())
	_, err = l.Console(t.Context(), "../console-host-0")
	assert.ErrorContains(t, err, "its hosts are: host-0")

	saved := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, l.SaveLogs(t.Context(), saved))
	content, err := os.ReadFile(filepath.Join(saved, "console-host-0.log"))
	require.NoError(t, err)
	assert.Equal(t, "console-host-0", string(content))
}

var (
	described = control.Description{Hosts: []string{"host-0"}, InspectorURL: "http://i"}
	tinyImage = control.Image{URL: "http://t", Digest: "sha256:0"}
)

func TestManifestKeepsTextAsText(t *testing.T) {
	// YAML would read this name as a boolean.
	machine := Machine{Name: "no", Host: "host-0", UserData: "\ufeffa: \"b\" \\ # c\r\n---\nkind: Pod\x00\x7f\t\u0085\u2028é😀{{.Name}}\n"}
	manifest, err := machine.manifest(described, tinyImage)
	require.NoError(t, err)
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	require.Len(t, objects, 5)

	field := func(i int, path ...string) string {
		value, _, err := unstructured.NestedString(objects[i].Object, path...)
		require.NoError(t, err)
		return value
	}
	assert.Equal(t, machine.UserData, field(2, "stringData", "value"))
	assert.Equal(t, "host-0", field(3, "spec", "hostSelector", "matchLabels", "b7lab/host"))
	assert.Equal(t, tinyImage, control.Image{URL: field(3, "spec", "targetImageURL"), Digest: field(3, "spec", "targetImageDigest")})
	assert.Equal(t, "no", field(4, "metadata", "name"))
	assert.Equal(t, objects[2].GetName(), field(4, "spec", "bootstrap", "dataSecretName"))
}

func TestManifestOptions(t *testing.T) {
	for _, c := range []struct {
		machine      Machine
		secret       string
		requirements map[string]any
	}{
		{Machine{}, "m-bootstrap", nil},
		{Machine{NoBootstrap: true}, "", nil},
		{Machine{MinCPUCores: 1}, "m-bootstrap", map[string]any{"minCPUCores": 1}},
		{Machine{MinMemoryGB: 2}, "m-bootstrap", map[string]any{"minMemoryGB": 2}},
		{Machine{MinDiskGB: 3}, "m-bootstrap", map[string]any{"minDiskGB": 3}},
		{Machine{Host: "host-0", MinCPUCores: 1, MinDiskGB: 3}, "m-bootstrap", map[string]any{"minCPUCores": 1, "minDiskGB": 3}},
	} {
		c.machine.Name, c.machine.UserData = "m", "x"
		manifest, err := c.machine.manifest(described, tinyImage)
		require.NoError(t, err)
		objects, err := objectyaml.Decode(manifest)
		require.NoError(t, err)

		requirements, _, err := unstructured.NestedMap(objects[3].Object, "spec", "hardwareRequirements")
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint(c.requirements), fmt.Sprint(requirements))
		// Cluster API refuses a Machine without the field.
		secret, found, err := unstructured.NestedString(objects[4].Object, "spec", "bootstrap", "dataSecretName")
		require.NoError(t, err)
		assert.True(t, found)
		assert.Equal(t, c.secret, secret)
	}
}

func TestViolationsOfALabThatHasEnded(t *testing.T) {
	l := absent(t)
	require.NoError(t, os.Mkdir(l.LogDir(), 0o700))
	violations, err := l.Violations(t.Context())
	require.NoError(t, err)
	assert.Empty(t, violations)

	require.NoError(t, os.WriteFile(l.paths.ViolationLog(), []byte("one thing\nanother\n"), 0o600))
	violations, err = l.Violations(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"one thing", "another"}, violations)
}

func TestProgramsAreFoundFromTheCommandsDirectory(t *testing.T) {
	l, dir := absent(t), t.TempDir()
	require.NoError(t, os.MkdirAll(l.paths.Bin(), 0o700))
	for name, want := range map[string]string{"./check": filepath.Join(dir, "check"), "sh": filepath.Join(l.paths.Bin(), "sh")} {
		require.NoError(t, os.WriteFile(want, nil, 0o700))
		path, err := l.findProgram(name, dir)
		require.NoError(t, err)
		assert.Equal(t, want, path)
	}
}

func TestManifestRejectsBadInput(t *testing.T) {
	for want, machine := range map[string]Machine{
		"lowercase letters":     {Name: "My Machine", UserData: "x"},
		"its hosts are: host-0": {Name: "m", Host: "host-7", UserData: "x"},
		"needs user-data":       {Name: "m"},
		"cannot be negative":    {Name: "m", UserData: "x", MinDiskGB: -1},
		"UTF-8":                 {Name: "m", UserData: "\xff"},
	} {
		_, err := machine.manifest(described, tinyImage)
		assert.ErrorContains(t, err, want)
	}
}
