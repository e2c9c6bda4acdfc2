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
)

// absent returns a lab whose files would be in a temporary directory.
func absent(t *testing.T) *Lab {
	t.Setenv("B7LAB_CACHE", filepath.Join(t.TempDir(), "cache"))
	l, err := New(Options{Name: "mine", BinDir: t.TempDir()})
	require.NoError(t, err)
	l.paths.Dir, l.paths.Logs = filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "logs")
	return l
}

func ended(t *testing.T) *Lab {
	l := absent(t)
	require.NoError(t, os.Mkdir(l.LogDir(), 0o700))
	require.NoError(t, os.WriteFile(l.paths.Log("console-host-0"), []byte("beskar7.token=abc quiet\n"), 0o600))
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
	l := ended(t)
	require.NoError(t, os.WriteFile(l.paths.Log("bmc-host-0"), nil, 0o600))
	console, err := l.Console(t.Context(), "host-0")
	require.NoError(t, err)
	assert.NoError(t, console.Close())
	_, err = l.Console(t.Context(), "../console-host-0")
	assert.ErrorContains(t, err, "its hosts are: host-0")

	saved := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, l.SaveLogs(t.Context(), saved))
	content, err := os.ReadFile(filepath.Join(saved, "console-host-0.log"))
	require.NoError(t, err)
	assert.Equal(t, "beskar7.token=abc quiet\n", string(content))
}

func TestViolationsOfALabThatHasEnded(t *testing.T) {
	l := ended(t)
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
