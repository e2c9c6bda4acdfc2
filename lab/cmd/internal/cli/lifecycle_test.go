package cli

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALabFileThatCannotBeUsed(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("lab.yaml", []byte("hosts: 2"), 0o600))
	require.NoError(t, os.WriteFile("bad.yaml", []byte("hosts: 0"), 0o600))
	for flags, want := range map[string]struct {
		status int
		text   string
	}{
		"-f lab.yaml --hosts 2": {exitUsage, "drop the flag, or remove hosts from lab.yaml"},
		"--file=":               {exitUsage, "--file is empty"},
		"-f bad.yaml":           {exitFailure, "bad.yaml:1: hosts cannot be 0"},
		"-f absent.yaml":        {exitFailure, "cannot read absent.yaml"},
	} {
		for _, line := range []string{"up " + flags, "doctor " + flags} {
			status, stdout, stderr := run(t, line)
			assert.Equal(t, want.status, status, line)
			assert.Empty(t, stdout, line)
			assert.Contains(t, stderr, want.text, line)
		}
	}
}

func TestDoctorFollowsTheLabFile(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("lab.yaml", []byte("hosts: [{memoryMiB: 8064}]"), 0o600))
	_, stdout, _ := run(t, "doctor -f lab.yaml")
	assert.Contains(t, stdout, "available, 10.0 GiB needed")
}
