package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// capture returns a file to use as a stream, and a function that reads what was written to it.
func capture(t *testing.T) (*os.File, func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stream"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file, func() string {
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
}

func run(t *testing.T, line string) (status int, stdout, stderr string) {
	t.Setenv("B7LAB_NAME", "never-started")
	out, readOut := capture(t)
	errOut, readErr := capture(t)
	status = Run(strings.Fields(line), Streams{In: os.Stdin, Out: out, Err: errOut})
	return status, readOut(), readErr()
}

// assertFails checks that a command says why it fails, and prints nothing for eval or kubectl to read.
func assertFails(t *testing.T, line string, wantStatus int, wants ...string) {
	t.Helper()
	status, stdout, stderr := run(t, line)
	assert.Equal(t, wantStatus, status, line)
	assert.Empty(t, stdout, line)
	for _, want := range wants {
		assert.Contains(t, stderr, want, line)
	}
}

func TestMistakesNameTheirRemedy(t *testing.T) {
	for line, want := range map[string]string{
		"up --hosts 0":           "--hosts must be from 1 to 100, not 0",
		"up --hosts 101":         "--hosts must be from 1 to 100, not 101",
		"up --hosts many":        `invalid argument "many"`,
		"up --host 2":            "unknown flag: --host\nSee: b7lab up --help",
		"up now":                 "See: b7lab up --help",
		"--name ../x up":         "lowercase letters",
		"stats":                  "Did you mean this?\n\tstatus",
		"status -o yaml":         "table or json",
		"version -o yaml":        "table or json",
		"exec":                   "b7lab exec -- kubectl",
		"example":                "one of: cluster, machine",
		"logs kernel":            "one of: bmc, console, dhcp, manager",
		"logs console":           "b7lab logs console host-0",
		"logs bmc host-0 host-1": "b7lab logs bmc host-0",
		"fault":                  "as in: b7lab fault bmc-kill host-0",
		"fault bmc-kil host-0":   `did you mean "bmc-kill"`,
		"fault bmc-kill":         "needs a host",
		"fault dhcp-down host-0": "leave out the host",
		"heal bmc-kill":          "heal takes a host",
		"heal host-0 host-1":     "as in: b7lab heal host-0",
		"hold host-0":            "as in: b7lab hold host-0 50",
		"hold host-0 101":        `from 0 to 100, not "101"`,
		"hold host-0 half":       `from 0 to 100, not "half"`,
		"resume":                 "as in: b7lab resume host-0",
		"run":                    "name a scenario or a file",
		"run --check":            "name a scenario or a file",
		"run --all cycle":        "take no scenario",
		"run --list cycle":       "take no scenario",
		"run --print":            "--print takes one",
		"run --print cycle more": "--print takes one",
		"run --list --check":     "cannot be combined",
		"run --all --print":      "cannot be combined",
		"run --list --print":     "cannot be combined",
		"run --parallel 0 cycle": "at least 1, not 0",
	} {
		assertFails(t, line, exitUsage, want)
	}
}

func TestCommandsThatNeedALab(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, line := range []string{
		"env", "status", "example machine", "exec -- true", "logs manager", "logs dhcp", "status -w", "console host-0", "run cycle",
		"fault bmc-kill host-0", "fault dhcp-down", "heal", "heal host-0", "hold host-0 50%", "resume host-0",
	} {
		assertFails(t, line, exitFailure, "start it with: b7lab --name never-started up")
	}
	assert.NoDirExists(t, defaultReports)
}

func TestInnerStagesRefuseToRunOnTheHost(t *testing.T) {
	assertFails(t, "supervisor init never-started", exitFailure, "only inside a lab")
}

func TestAnInterruptedChangeSaysThatItGoesOn(t *testing.T) {
	file, _ := capture(t)
	err := (&app{Streams: Streams{Err: file}}).step(t.Context(), "Fault", func() error { return errInterrupted })
	require.ErrorIs(t, err, errInterrupted)
	assert.ErrorContains(t, err, "the lab finishes a change")
}

func TestShellQuote(t *testing.T) {
	for _, text := range []string{"/usr/bin:/bin", "", "a b", "it's", `$(echo x) "\`, "~", "a\n"} {
		out, err := exec.Command("sh", "-c", "printf %s "+shellQuote(text)).Output()
		require.NoError(t, err)
		assert.Equal(t, text, string(out))
	}
}
