//go:build e2e && long

// Package secureboot_test boots VMs from sushy-emulator's virtual media, with no DHCP, and
// under OVMF with Microsoft's keys.
package secureboot_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// The hosts of testdata/lab.yaml.
const secure, securePXE, bios, plainUEFI = "host-0", "host-1", "host-2", "host-3"

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{File: "testdata/lab.yaml"}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

// step adapts a function that needs no context.
func step(do func(*testing.T, *envconf.Config)) features.Func {
	return func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		do(t, cfg)
		return ctx
	}
}

func withoutDHCP(name string) *features.FeatureBuilder {
	return features.New(name).
		Setup(step(func(t *testing.T, _ *envconf.Config) { suite.B7lab(t, 0, "fault", "dhcp-down") })).
		Teardown(step(func(t *testing.T, _ *envconf.Config) { suite.B7lab(t, 0, "heal") }))
}

// apply creates the example machine, and returns the host's console from then until it matches a pattern.
func apply(t *testing.T, host, pattern string, args ...string) string {
	before := len(suite.Console(t, host))
	apply := suite.Command(t, "exec", "--", "kubectl", "apply", "--filename=-")
	manifest, err := suite.Command(t, append([]string{"example", "machine", "--host", host}, args...)...).Output()
	require.NoError(t, err)
	apply.Stdin = strings.NewReader(string(manifest))
	suite.Run(t, 0, apply)
	return suite.WaitForConsole(t, host, before, pattern)
}

func deleteCluster(t *testing.T, host string) {
	suite.B7lab(t, 0, "exec", "--", "kubectl", "delete", "cluster", "example", "--timeout="+suite.ProvisionTimeout.String())
	suite.WaitForHost(t, suite.ProvisionTimeout, host, suite.Released)
}

func scenario(t *testing.T, name string) {
	suite.B7lab(t, 0, "run", "--reports", t.TempDir(), filepath.Join("testdata", name+".yaml"))
}

func physicalHost(t *testing.T, cfg *envconf.Config, name string) (host infrav1.PhysicalHost) {
	require.NoError(t, cfg.Client().Resources().Get(t.Context(), name, cfg.Namespace(), &host))
	return host
}

var mediaAction = regexp.MustCompile(`"POST \S+/VirtualMedia\.(Insert|Eject)Media HTTP/[\d.]+" 204`)

// awaitEject waits until the BMC's log shows so many inserts, each followed by an eject.
func awaitEject(t *testing.T, host string, inserts int) {
	suite.WaitFor(t, suite.ClusterTimeout, func(context.Context) (actions string, err error) {
		for _, found := range mediaAction.FindAllStringSubmatch(suite.B7lab(t, 0, "logs", "bmc", host), -1) {
			actions += found[1]
		}
		return actions, nil
	}, func(actions string) bool {
		return strings.Count(actions, "Insert") == inserts && strings.Count(actions, "InsertEject") == inserts
	})
}

func TestAPXEHostWithSecureBootIsToldToUseMedia(t *testing.T) {
	testenv.Test(t, features.New("its condition").Assess("names the remedy", step(func(t *testing.T, cfg *envconf.Config) {
		host := physicalHost(t, cfg, securePXE)
		condition := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition)
		require.NotNil(t, condition)
		assert.Equal(t, infrav1.SecureBootNeedsVirtualMediaReason, condition.Reason)
		assert.Contains(t, condition.Message, "VirtualMedia")
		assert.False(t, host.Status.Ready)
		assert.Empty(t, suite.Console(t, securePXE), "it has never been switched on")
	})).Feature())
}

func TestSecureBootWithNoDHCP(t *testing.T) {
	var console string
	testenv.Test(t, withoutDHCP("a machine").Assess("reaches its OS", step(func(t *testing.T, cfg *envconf.Config) {
		console = apply(t, secure, "(?s)provisioned; rebooting.*tiny: provider-id=b7://default/host-0\n.*tiny: ready")
		assert.Equal(t, 1, strings.Count(console, "booted from virtual media"), console)
		assert.Contains(t, console, "using 10.77.0.100/16 on eth0")
		awaitEject(t, secure, 1)
	})).Assess("the inspector has worked under lockdown", step(func(t *testing.T, cfg *envconf.Config) {
		report := physicalHost(t, cfg, secure).Status.InspectionReport
		require.NotNil(t, report)
		assert.Equal(t, new(true), report.SecureBoot)
		assert.Equal(t, "B7-host-0", report.SerialNumber)
		assert.NotEmpty(t, report.Memory, "they come from the SMBIOS table")
		assert.Len(t, report.Disks, 1, "the medium is no disk")
		assert.Regexp(t, `UEFI boot entry Boot\w+ is first`, console)
		assert.NotContains(t, console, "warning:")
	})).Assess("its release erases it", step(func(t *testing.T, _ *envconf.Config) {
		before := len(suite.Console(t, secure))
		deleteCluster(t, secure)
		assert.Regexp(t, "(?s)booted from virtual media.*vda is erased", suite.Console(t, secure)[before:])
		awaitEject(t, secure, 2)
		suite.B7lab(t, 0, "heal") // A scenario does not start under a fault.
		scenario(t, "erased")
	})).Assess("no log has the medium's URL", step(func(t *testing.T, _ *envconf.Config) {
		dir := t.TempDir()
		require.NoError(t, suite.Lab().SaveLogs(t.Context(), dir))
		logs, err := filepath.Glob(filepath.Join(dir, "*.log"))
		require.NoError(t, err)
		require.Contains(t, logs, filepath.Join(dir, "bmc-host-0.log"))
		for _, log := range logs {
			text, err := os.ReadFile(log)
			require.NoError(t, err)
			assert.Empty(t, regexp.MustCompile(`/media/default/\S+`).Find(text), log)
		}
	})).Feature())
}

func TestAnUnsignedImageIsRefused(t *testing.T) {
	testenv.Test(t, features.New("the machine").Assess("fails, and is never provisioned", step(func(t *testing.T, cfg *envconf.Config) {
		console := apply(t, secure, "the manager was told of the failure", "--os", "unsigned")
		assert.NotContains(t, console, "provisioned")
		machine := suite.WaitFor(t, suite.ClusterTimeout, func(ctx context.Context) (machine infrav1.Beskar7Machine, err error) {
			err = cfg.Client().Resources().Get(ctx, "example", cfg.Namespace(), &machine)
			return machine, err
		}, func(machine infrav1.Beskar7Machine) bool { return machine.Status.Phase == "Failed" })
		assert.Empty(t, machine.Spec.ProviderID)
		assert.Contains(t, meta.FindStatusCondition(machine.Status.Conditions, infrav1.InfrastructureReadyCondition).Message, "Secure Boot")
		scenario(t, "untouched")
	})).Teardown(step(func(t *testing.T, _ *envconf.Config) { deleteCluster(t, secure) })).Feature())
}

// It leaves the host on, so it comes after the others that use it.
func TestTheFirmwareRejectsAnUnsignedLoader(t *testing.T) {
	testenv.Test(t, features.New("iPXE").Assess("is not started", step(func(t *testing.T, _ *envconf.Config) {
		before := len(suite.Console(t, secure))
		scenario(t, "rejected")
		assert.Regexp(t, `(?s)NBP file downloaded successfully.*failed to load Boot\w+ "UEFI PXEv4.*Access Denied`, suite.Console(t, secure)[before:])
	})).Feature())
}

func TestMediaWithoutSecureBoot(t *testing.T) {
	testenv.Test(t, withoutDHCP("the same ISO").Assess("boots under a BIOS, with staticIP and no NIC named", step(func(t *testing.T, cfg *envconf.Config) {
		suite.SetCleaningMode(t, bios, infrav1.CleaningDisabled)
		suite.PatchHost(t, bios, `{"networkDataSecretRef": null}`)
		require.NoError(t, suite.Lab().CreateMachine(t.Context(), lab.Machine{
			Name: "example", Host: bios, UserData: "#cloud-config\n", StaticIP: "10.77.0.50::10.77.0.1:16",
		}))
		console := suite.WaitForConsole(t, bios, 0, "(?s)booted from virtual media.*provisioned; rebooting.*tiny: ready")
		assert.Contains(t, console, "using 10.77.0.50/16 on eth1", "eth0 is on the data network")
		awaitEject(t, bios, 1)
		deleteCluster(t, bios)
	})).Assess("boots under UEFI", step(func(t *testing.T, cfg *envconf.Config) {
		suite.SetCleaningMode(t, plainUEFI, infrav1.CleaningDisabled)
		apply(t, plainUEFI, "(?s)booted from virtual media.*provisioned; rebooting.*tiny: ready")
		assert.Equal(t, new(false), physicalHost(t, cfg, plainUEFI).Status.InspectionReport.SecureBoot)
		awaitEject(t, plainUEFI, 1)
		deleteCluster(t, plainUEFI)
	})).Feature())
}
