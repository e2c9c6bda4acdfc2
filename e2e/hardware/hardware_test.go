//go:build e2e && long

// Package hardware_test boots the full inspector on VMs that are built like real
// servers: UEFI, NVMe and SATA disks, and Intel NICs.
package hardware_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{File: "testdata/lab.yaml"}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

// provision creates a machine, by default of its host's name. It returns the console up
// to where the OS has shown the machine's own user-data, and the pattern of those lines.
func provision(t *testing.T, machine lab.Machine) (shown, osPattern string) {
	t.Helper()
	machine.Name, machine.UserData = cmp.Or(machine.Name, machine.Host), "join-token: "+rand.Text()+"\n"
	osPattern = "tiny: provider-id=b7://default/" + machine.Host + "\n+tiny: user-data: " + machine.UserData + "+tiny: ready\n"
	before := len(suite.Console(t, machine.Host))
	require.NoError(t, suite.Lab().CreateMachine(t.Context(), machine))
	return suite.WaitForConsole(t, machine.Host, before, "(?s)provisioned; rebooting.*"+osPattern), osPattern
}

func TestAHostStartsFromItsOtherDisk(t *testing.T) {
	otherDisk := func(firmware, host string) features.Feature {
		return features.New(firmware).Assess("disables the old OS", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			suite.SetCleaningMode(t, host, infrav1.CleaningDisabled) // Or no old OS would be left.
			provision(t, lab.Machine{Host: host, TargetDisk: "vda"})
			suite.B7lab(t, 0, "exec", "--", "kubectl", "delete", "cluster", host, "--timeout="+suite.ReleaseTimeout.String())
			shown, _ := provision(t, lab.Machine{Host: host, TargetDisk: "vdb"})
			assert.Contains(t, shown, "disabling this host's old OS on vda")
			return ctx
		}).Feature()
	}
	testenv.Test(t, otherDisk("BIOS", "host-1"), otherDisk("UEFI", "host-2"))
}

func TestABIOSStartsTheDiskBehindAPartitionedDataDisk(t *testing.T) {
	testenv.Test(t, features.New("the data disk").Assess("is left alone", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		asRoot := func(command string) string {
			return suite.Shell(t.TempDir()).Run(t, strings.Join(suite.AsRoot(command), " "))
		}
		disk := suite.DiskFile(t, "host-3", 0)
		asRoot("sgdisk --new 1:0:0 " + disk)
		before := asRoot("sha256sum " + disk)
		shown, _ := provision(t, lab.Machine{Host: "host-3"})
		assert.Contains(t, shown, "the OS will go to vdb")
		assert.Equal(t, before, asRoot("sha256sum "+disk))
		return ctx
	}).Feature())
}

func TestUEFIServer(t *testing.T) {
	const host, staticAddress = "host-0", "10.77.0.50" // The lab's DHCP gives that address to nobody.
	var firstRun, osPattern string
	var earlierDownloads int
	testenv.Test(t, features.New("a UEFI server").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		earlierDownloads = len(imageDownloads(t))
		firstRun, osPattern = provision(t, lab.Machine{
			Name: "uefi", Host: host,
			TargetDisk: "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_D0-host-0",
			StaticIP:   staticAddress + "::10.77.0.1:255.255.0.0",
		})
		return ctx
	}).Assess("the report holds the firmware, both disks and both NICs", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		var object infrav1.PhysicalHost
		require.NoError(t, cfg.Client().Resources().Get(ctx, host, cfg.Namespace(), &object))
		report := object.Status.InspectionReport
		require.NotNil(t, report)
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
		return ctx
	}).Assess("the image went once, from the static address, to the named disk and not the smallest", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.B7lab(t, 0, "run", "--reports", t.TempDir(), "testdata/written.yaml")
		downloads := imageDownloads(t)[earlierDownloads:]
		require.Len(t, downloads, 1)
		assert.Equal(t, staticAddress, downloads[0][1])
		return ctx
	}).Assess("after the reboot, the first boot stage started the written partition", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		// This BMC keeps a network boot in force until the power is cut.
		assert.Contains(t, firstRun, "Beskar7: nothing to install")
		assert.NotContains(t, firstRun, "Beskar7: leaving the choice of disk to the firmware")
		return ctx
	}).Assess("from cold, the firmware starts the inspector's boot entry", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		entry := regexp.MustCompile(`UEFI boot entry (Boot[0-9A-F]{4}) is first`).FindStringSubmatch(firstRun)
		require.NotNil(t, entry, firstRun)
		// Resetting a provisioned server would break an invariant, so it is released with its OS.
		suite.SetCleaningMode(t, host, infrav1.CleaningDisabled)
		suite.B7lab(t, 0, "exec", "--", "kubectl", "delete", "machine", "uefi", "--timeout="+suite.ReleaseTimeout.String())
		suite.WaitForHost(t, suite.ReleaseTimeout, host, suite.Released)
		before := len(suite.Console(t, host))
		suite.B7lab(t, 0, "exec", "--", "python3", "testdata/power-on.py")
		assert.Contains(t, suite.WaitForConsole(t, host, before, osPattern), "BdsDxe: starting "+entry[1]+` "Beskar7" from HD(1,GPT,`)
		return ctx
	}).Assess("the next machine's network boot comes before that entry", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		provision(t, lab.Machine{Name: "next", Host: host, TargetDisk: "nvme0n1"})
		return ctx
	}).Assess("a release erases the NVMe disk", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.SetCleaningMode(t, host, infrav1.CleaningOSDisk)
		suite.B7lab(t, 0, "run", "--reports", t.TempDir(), "testdata/erased.yaml")
		return ctx
	}).Feature())
}

// imageDownloads returns the lab's requests for an OS image, each with its client's address as the submatch.
func imageDownloads(t *testing.T) [][]string {
	logs := t.TempDir()
	require.NoError(t, suite.Lab().SaveLogs(t.Context(), logs))
	log, err := os.ReadFile(filepath.Join(logs, "images.log"))
	require.NoError(t, err)
	return regexp.MustCompile(`(\S+):\d+ GET /os/`).FindAllStringSubmatch(string(log), -1)
}
