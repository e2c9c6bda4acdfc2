//go:build e2e && long

package hardware_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// provision makes a machine of the host's name, and returns its console up to the
// end of an OS's start. That OS must have the machine's own user-data.
func provision(t *testing.T, host, disk string) (shown string) {
	t.Helper()
	console := func(t require.TestingT) string { return strings.Join(suite.Console(t, host), "\n") }
	before, secret := len(console(t)), "join-token: "+rand.Text()
	require.NoError(t, suite.Lab().CreateMachine(t.Context(), lab.Machine{Name: host, Host: host, UserData: secret + "\n", TargetDisk: disk}))
	suite.Eventually(t, suite.ProvisionTimeout, func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)provisioned; rebooting.*tiny: ready`, console(c)[before:])
	})
	shown = console(t)[before:]
	require.Contains(t, shown, "tiny: user-data: "+secret+"\n")
	return shown
}

func TestAHostStartsFromItsOtherDisk(t *testing.T) {
	suite.Watch(t)
	for firmware, host := range map[string]string{"BIOS": "host-1", "UEFI": "host-2"} {
		t.Run(firmware, func(t *testing.T) {
			provision(t, host, "vda")
			suite.NewShell(t).Run(t, "kubectl delete cluster "+host+" --timeout="+suite.ReleaseTimeout.String())
			assert.Contains(t, provision(t, host, "vdb"), "disabling this host's old OS on vda")
		})
	}
}

func TestABIOSStartsTheDiskBehindAPartitionedDataDisk(t *testing.T) {
	suite.Watch(t)
	const host = "host-3"
	shell := suite.NewShell(t)
	asRoot := func(command string) string { return shell.Run(t, strings.Join(suite.AsRoot(command), " ")) }
	disk := asRoot("find /var/lib/b7lab/" + suite.LabName + " -maxdepth 4 -path '*/" + host + "/disk0.raw'")
	require.NotEmpty(t, disk)
	asRoot("sgdisk --new 1:0:0 " + disk)
	before := asRoot("sha256sum " + disk)

	assert.Contains(t, provision(t, host, ""), "the OS will go to vdb")
	assert.Equal(t, before, asRoot("sha256sum "+disk))
}
