package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFaultUsage(t *testing.T) {
	assertUsageErrors(t, map[string]string{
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
	})
}

func TestFaultsNeedALab(t *testing.T) {
	for _, line := range []string{"fault bmc-kill host-0", "fault dhcp-down", "heal", "heal host-0", "hold host-0 50%", "resume host-0"} {
		status, _, stderr := run(t, line)
		assert.Equal(t, exitFailure, status, line)
		assert.Contains(t, stderr, "b7lab --name never-started up", line)
	}
}

func TestAnInterruptedChangeSaysThatItGoesOn(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stream"))
	require.NoError(t, err)
	defer file.Close()
	err = (&app{Streams: Streams{Err: file}}).step(t.Context(), "Fault", func() error { return errInterrupted })
	require.ErrorIs(t, err, errInterrupted)
	assert.ErrorContains(t, err, "the lab finishes a change")
}
