package disktest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// Pipe runs a program that must succeed, and returns its output.
func Pipe(t testing.TB, input []byte, command ...string) []byte {
	t.Helper()
	// A user's PATH may lack the sbin directories.
	host := hostdeps.Local()
	host.Path += ":" + hostdeps.Path()
	cmd := exec.CommandContext(t.Context(), cmp.Or(host.Command(command[0]), command[0]), command[1:]...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr, cmd.Env = bytes.NewReader(input), &stderr, []string{"LC_ALL=C"}
	output, err := cmd.Output()
	require.NoError(t, err, "%s: %s%.2000s", command, &stderr, output)
	return output
}

// Run is Pipe for a program that reads nothing and prints text.
func Run(t testing.TB, command ...string) string {
	t.Helper()
	return strings.TrimSpace(string(Pipe(t, nil, command...)))
}

// After returns a disk once a program has worked on it. The disk's path is the last argument.
func After(t testing.TB, disk []byte, input string, command ...string) []byte {
	t.Helper()
	path := File(t, disk).Name()
	Pipe(t, []byte(input), append(command, path)...)
	return Content(t, path)
}

// Partitioned returns an image of zeros, with the table that sfdisk makes of a script.
func Partitioned(t testing.TB, size int, script ...string) []byte {
	t.Helper()
	return After(t, make([]byte, size), strings.Join(script, "\n"), "sfdisk", "--no-reread", "--no-tell-kernel")
}

// Ext returns a file system that mke2fs makes with the given options.
func Ext(t testing.TB, size int, options ...string) []byte {
	t.Helper()
	return After(t, make([]byte, size), "", append([]string{"mke2fs", "-qF"}, options...)...)
}

// Table is a partition table as sfdisk reads it.
type Table struct {
	Label      string
	LastLBA    int64
	Partitions []Partition
}

// Partition has its place in sectors.
type Partition struct {
	Start, Size      int64
	Type, Name, UUID string
	Bootable         bool
}

// ReadTable fails if sfdisk, or for a GPT sgdisk, finds an error.
func ReadTable(t testing.TB, path string) Table {
	t.Helper()
	var dump struct{ PartitionTable Table }
	require.NoError(t, json.Unmarshal(Pipe(t, nil, "sfdisk", "--json", path), &dump))
	require.Contains(t, Run(t, "sfdisk", "--verify", path), "No errors detected")
	if dump.PartitionTable.Label == "gpt" {
		require.Contains(t, Run(t, "sgdisk", "--verify", path), "No problems found")
	}
	return dump.PartitionTable
}

// OEM returns a COS_OEM file system of 2 MiB that holds files. kind is such as "ext4".
func OEM(t *testing.T, kind string, files map[string]string) []byte {
	t.Helper()
	return Ext(t, 2*MiB, "-t", kind, "-L", "COS_OEM", "-d", Tree(t, files))
}
