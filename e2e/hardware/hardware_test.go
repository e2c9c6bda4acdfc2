//go:build e2e && long

// Package hardware_test boots the full inspector on a VM that is built like a real
// server: UEFI, an NVMe and a SATA disk, and two Intel NICs.
package hardware_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

const (
	host = "host-0"
	// staticAddress is one that the lab's DHCP gives to nobody.
	staticAddress = "10.77.0.50"
)

func TestMain(m *testing.M) { suite.Main(m, lab.Config{File: "testdata/lab.yaml"}) }

func TestUEFIServer(t *testing.T) {
	suite.Watch(t)
	shell, secret := suite.NewShell(t), "join-token: "+rand.Text()
	require.NoError(t, suite.Lab().CreateMachine(t.Context(), lab.Machine{
		Name: "uefi", Host: host, UserData: secret + "\n",
		TargetDisk: "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_D0-host-0",
		StaticIP:   staticAddress + "::10.77.0.1:255.255.0.0",
	}))
	firstRun := awaitOS(t, 0, secret)
	var object infrav1.PhysicalHost
	shell.Get(t, &object, "physicalhost "+host)
	report := object.Status.InspectionReport
	require.NotNil(t, report)

	t.Run("the report holds the firmware, both disks and both NICs", func(t *testing.T) {
		var devices []string
		for _, disk := range report.Disks {
			devices = append(devices, fmt.Sprint(disk.Name, " ", disk.SerialNumber, " ", disk.SizeGB, " GB"))
		}
		for _, nic := range report.NICs {
			devices = append(devices, fmt.Sprint(nic.MACAddress, " ", nic.Driver, " ", nic.IPAddresses))
		}
		assert.Equal(t, "UEFI", report.BootModeDetected)
		assert.ElementsMatch(t, []string{
			"nvme0n1 D0-host-0 8 GB",
			"sda D1-host-0 4 GB",
			"52:54:00:b7:00:00 e1000 [" + staticAddress + "]",
			"52:54:00:b7:01:00 e1000 []",
		}, devices)
	})
	t.Run("the image went to the named disk, and not to the smallest", func(t *testing.T) {
		suite.B7lab(t, 0, "run", "--reports", t.TempDir(), "testdata/written.yaml")
	})
	t.Run("the image server saw one download, from the static address", func(t *testing.T) {
		logs := t.TempDir()
		require.NoError(t, suite.Lab().SaveLogs(t.Context(), logs))
		log, err := os.ReadFile(filepath.Join(logs, "images.log"))
		require.NoError(t, err)
		downloads := regexp.MustCompile(`(\S+):\d+ GET /os/`).FindAllStringSubmatch(string(log), -1)
		require.Len(t, downloads, 1, "%s", log)
		assert.Equal(t, staticAddress, downloads[0][1])
	})
	// This BMC keeps a network boot in force until the power is cut.
	t.Run("after the reboot, the first boot stage started the written partition", func(t *testing.T) {
		assert.Contains(t, firstRun, "Beskar7: nothing to install")
		assert.NotContains(t, firstRun, "Beskar7: leaving the choice of disk to the firmware")
	})
	t.Run("from cold, the firmware starts the inspector's boot entry", func(t *testing.T) {
		entry := regexp.MustCompile(`UEFI boot entry (Boot[0-9A-F]{4}) is first`).FindStringSubmatch(firstRun)
		require.NotNil(t, entry, firstRun)
		// Nobody may reset a server while it is provisioned.
		shell.Run(t, "kubectl delete machine uefi --timeout="+suite.ReleaseTimeout.String())
		suite.Eventually(t, suite.ReleaseTimeout, func(c *assert.CollectT) {
			seen := suite.Host(c, host)
			assert.Equal(c, []string{"Available", "Off"}, []string{seen.State, seen.Power})
		})
		before := len(console(t))
		suite.B7lab(t, 0, "exec", "--", "python3", "testdata/power-on.py")
		assert.Contains(t, awaitOS(t, before, secret), "BdsDxe: starting "+entry[1]+` "Beskar7" from HD(1,GPT,`)
	})
	t.Run("the next machine's network boot comes before that entry", func(t *testing.T) {
		before, secret := len(console(t)), "join-token: "+rand.Text()
		require.NoError(t, suite.Lab().CreateMachine(t.Context(), lab.Machine{Name: "next", Host: host, UserData: secret + "\n", TargetDisk: "nvme0n1"}))
		awaitOS(t, before, secret)
	})
}

func console(t require.TestingT) string { return strings.Join(suite.Console(t, host), "\n") }

// awaitOS waits for the written OS, and returns the console from an offset on.
func awaitOS(t *testing.T, offset int, userData string) (shown string) {
	t.Helper()
	want := "tiny: provider-id=b7://default/" + host + "\ntiny: user-data: " + userData + "\ntiny: ready\n"
	suite.Eventually(t, suite.ProvisionTimeout, func(c *assert.CollectT) {
		assert.Contains(c, console(c)[offset:], want)
	})
	return console(t)[offset:]
}
