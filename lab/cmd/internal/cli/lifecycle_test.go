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
	for _, command := range []string{"up", "doctor"} {
		assertFails(t, command+" -f lab.yaml --hosts 2", exitUsage, "drop the flag, or remove hosts from lab.yaml")
		assertFails(t, command+" --file=", exitUsage, "--file is empty")
		assertFails(t, command+" -f bad.yaml", exitFailure, "bad.yaml:1: hosts cannot be 0")
		assertFails(t, command+" -f absent.yaml", exitFailure, "cannot read absent.yaml")
	}
}

func TestDoctorFollowsTheLabFile(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("lab.yaml", []byte("hosts: [{memoryMiB: 8064}]"), 0o600))
	_, stdout, _ := run(t, "doctor -f lab.yaml")
	assert.Contains(t, stdout, "available, 10.0 GiB needed")
}
