package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/deploy"
)

// absent returns a lab whose files would be in a temporary folder.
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

var described = control.Description{Hosts: []string{"host-0"}, InspectorURL: "http://i", TinyURL: "http://t", TinyDigest: "sha256:0"}

func TestManifestKeepsTextAsText(t *testing.T) {
	// YAML would read this name as a boolean.
	machine := Machine{Name: "no", Host: "host-0", UserData: "\ufeffa: \"b\" \\ # c\r\n---\nkind: Pod\x00\x7f\t\u0085\u2028é😀{{.Name}}\n"}
	manifest, err := machine.manifest(described)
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
	assert.Equal(t, "host-0", field(3, "spec", "hostSelector", "matchLabels", deploy.HostLabel))
	assert.Equal(t, "no", field(4, "metadata", "name"))
	assert.Equal(t, objects[2].GetName(), field(4, "spec", "bootstrap", "dataSecretName"))
}

func TestManifestRefusals(t *testing.T) {
	for want, machine := range map[string]Machine{
		"lowercase letters":     {Name: "My Machine", UserData: "x"},
		"its hosts are: host-0": {Name: "m", Host: "host-7", UserData: "x"},
		"needs user-data":       {Name: "m"},
		"UTF-8":                 {Name: "m", UserData: "\xff"},
	} {
		_, err := machine.manifest(described)
		assert.ErrorContains(t, err, want)
	}
}
