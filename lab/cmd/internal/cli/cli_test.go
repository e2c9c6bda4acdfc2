package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
)

func run(t *testing.T, line string) (status int, stdout, stderr string) {
	t.Setenv("B7LAB_NAME", "never-started")
	var files [2]*os.File
	for i := range files {
		var err error
		files[i], err = os.Create(filepath.Join(t.TempDir(), "stream"))
		require.NoError(t, err)
		defer files[i].Close()
	}
	status = Run(strings.Fields(line), Streams{In: os.Stdin, Out: files[0], Err: files[1]})
	read := func(file *os.File) string {
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
	return status, read(files[0]), read(files[1])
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
		"exec":                   "b7lab exec -- kubectl",
		"example":                "one of: cluster, machine",
		"logs kernel":            "one of: bmc, console, dhcp, manager",
		"logs console":           "b7lab logs console host-0",
		"logs bmc host-0 host-1": "b7lab logs bmc host-0",
	} {
		status, stdout, stderr := run(t, line)
		assert.Equal(t, exitUsage, status, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, want, line)
	}
}

func TestCommandsThatNeedALabPrintNothingToEvalOrApply(t *testing.T) {
	for _, line := range []string{"env", "status", "example machine", "exec -- true", "logs manager", "logs dhcp", "status -w", "console host-0"} {
		status, stdout, stderr := run(t, line)
		assert.Equal(t, exitFailure, status, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, "start it with: b7lab --name never-started up", line)
	}
}

func TestInnerStagesRefuseToRunOnTheHost(t *testing.T) {
	status, _, stderr := run(t, "supervisor init never-started")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "only inside a lab")
}

func TestShellQuote(t *testing.T) {
	for _, text := range []string{"/usr/bin:/bin", "", "a b", "it's", `$(echo x) "\`, "~", "a\n"} {
		out, err := exec.Command("sh", "-c", "printf %s "+shellQuote(text)).Output()
		require.NoError(t, err)
		assert.Equal(t, text, string(out))
	}
}

func TestStatusTable(t *testing.T) {
	var out strings.Builder
	require.NoError(t, printStatus(&out, lab.Status{Hosts: []lab.Host{
		{Name: "host-0", State: "Ready", Consumer: "demo", Power: "On", BMCHealthy: true, Boots: 2},
		{Name: "host-1", Power: "Off", Faults: []string{"link-down"}},
	}}, false))
	assert.Equal(t, `HOST     STATE   CONSUMER   POWER   BMC    BOOTS   FAULTS
host-0   Ready   demo       On      up     2       -
host-1   -       -          Off     down   0       link-down
`, out.String())
}
