package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

func (a *app) describe() *cobra.Command {
	return &cobra.Command{
		Use:     "describe HOST...",
		Short:   "Show a host's hardware, the hint that names each disk, and its last run",
		Example: "  kubectl b7 describe server-1",
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New("name a host; kubectl b7 status lists them")
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			all, err := c.machines(cmd.Context())
			if err != nil {
				return err
			}
			for i, name := range names {
				host, err := c.host(cmd.Context(), name)
				if err != nil {
					return err
				}
				if i > 0 {
					say(a.Out, "")
				}
				if err := describeHost(newTable(a.Out), host, all); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func describeHost(t table, host *infrav1.PhysicalHost, all machines) error {
	describeSummary(t, host, all)
	describeHardware(t, host)
	describeDisks(t, host)
	describeLastRun(t, host)
	t.section("Conditions:")
	for _, c := range host.Status.Conditions {
		t.row("  "+c.Type, string(c.Status), c.Reason, c.Message)
	}
	return t.Flush()
}

func (t table) section(title string) { fmt.Fprintf(t, "\n%s\n", title) }

// field prints the parts that are known, if any are.
func (t table) field(name string, parts ...string) {
	if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
		t.row(name+":", strings.Join(parts, ", "))
	}
}

func describeSummary(t table, host *infrav1.PhysicalHost, all machines) {
	spec, connection := host.Spec, host.Spec.RedfishConnection
	word, why := assess(host, all)
	t.field("Name", host.Name)
	t.field("Namespace", host.Namespace)
	t.field("Labels", cmp.Or(labels.Set(host.Labels).String(), none))
	t.field("Status", string(word), string(host.Status.State))
	t.field("Why", why)
	t.field("Remediation", host.Annotations[infrav1.MaintenanceReasonAnnotation])
	if spec.ConsumerRef != nil {
		t.field("Machine", spec.ConsumerRef.Name)
	}
	t.field("Power", host.Status.ObservedPowerState)
	t.field("BMC", identity.Identity{Address: connection.Address}.Location())
	t.field("Credentials", connection.CredentialsSecretRef)
	t.field("CA bundle", connection.CABundleSecretRef)
	if connection.InsecureSkipVerify {
		t.field("TLS", "not verified")
	}
	t.field("Boot method", string(cmp.Or(spec.BootMethod, infrav1.BootMethodPXE)))
	t.field("Boot mode", string(spec.BootMode))
	t.field("Boot MAC", spec.BootMACAddress)
	if on := host.Status.SecureBoot; on != nil {
		t.field("Secure Boot", map[bool]string{true: "on", false: "off"}[*on])
	}
	t.field("Network data", spec.NetworkDataSecretRef)
	if spec.RootDeviceHints != nil {
		hints, _ := json.Marshal(spec.RootDeviceHints) // Hints hold only texts, a number and a boolean.
		t.field("Disk hints", string(hints))
	}
	t.field("Cleaning", string(host.CleaningMode()))
}

func describeHardware(t table, host *infrav1.PhysicalHost) {
	bmc, report := host.Status.HardwareDetails, cmp.Or(host.Status.InspectionReport, &infrav1.InspectionReport{})
	t.section("Hardware:")
	t.field("  Model", strings.TrimSpace(cmp.Or(bmc.Manufacturer, report.Manufacturer)+" "+cmp.Or(bmc.Model, report.Model)))
	t.field("  Serial number", cmp.Or(bmc.SerialNumber, report.SerialNumber))
	t.field("  UUID", cmp.Or(bmc.UUID, report.SystemUUID))
	t.field("  Health", cmp.Or(bmc.Status.HealthRollup, bmc.Status.Health))
	t.field("  Firmware", report.FirmwareVersion, report.BootModeDetected)
	for _, cpu := range report.CPUs {
		t.field("  CPU", cpu.Model, count(int(cpu.Cores), "core"), count(int(cpu.Threads), "thread"))
	}
	if summary := host.Status.HardwareSummary; summary != nil {
		t.field("  Memory", summary.Memory, count(len(report.Memory), "module"))
	}
	for _, nic := range report.NICs {
		t.field("  NIC", append([]string{nic.MACAddress, nic.Name, nic.Driver, nic.Speed}, nic.IPAddresses...)...)
	}
	if len(report.NICs) == 0 {
		t.field("  MACs", slices.Clone(bmc.MACAddresses)...)
	}
}

func describeDisks(t table, host *infrav1.PhysicalHost) {
	report := host.Status.InspectionReport
	if report == nil {
		t.section("Disks:")
		t.row("  Unknown until the host is inspected. To boot it for that, writing nothing:")
		t.row(fmt.Sprintf(`  kubectl patch physicalhost %s -n %s --type merge -p '{"spec": {"inspection": {"request": "%d"}}}'`, host.Name, host.Namespace, host.Generation))
		return
	}
	t.section("Disks, as inspected at " + report.Timestamp.Local().Format(time.DateTime) + ":")
	t.row("  NAME", "SIZE", "TYPE", "MODEL", "CONTENTS", "NOTE", "NAMED BY")
	for _, disk := range report.Disks {
		note := "-"
		switch os := host.Status.OSDisk; {
		case os != nil && os.Name == disk.Name:
			note = "has the OS"
		case disk.Shared:
			note = "shared"
		}
		t.row("  "+disk.Name, fmt.Sprintf("%d GB", disk.SizeGB), cmp.Or(disk.Type, "-"), cmp.Or(disk.Model, "-"), cmp.Or(disk.Contents, "unknown"),
			note, osdisk.Setting(disk, report.Report))
	}
}
