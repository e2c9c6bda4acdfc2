// Package hardware reads what a server is made of from sysfs and procfs.
package hardware

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// Host is the root directory of a running system: "/", or a copy of its /sys,
// /proc and /dev. Firmware leaves out whatever it likes, so a fact that cannot
// be read is left empty and is no error.
type Host string

// The ways in which a host boots, as a report names them.
const (
	BIOS = "Legacy"
	UEFI = "UEFI"
)

// Report describes the host, apart from its disks and NICs.
func (h Host) Report() wire.Report {
	const dmi = "sys/class/dmi/id/"
	report := wire.Report{
		Manufacturer:     h.text(dmi + "sys_vendor"),
		Model:            h.text(dmi + "product_name"),
		SerialNumber:     h.text(dmi + "product_serial"),
		FirmwareVersion:  h.text(dmi + "bios_version"),
		BootModeDetected: BIOS,
		CPUs:             h.cpus(),
		Memory:           h.memory(),
	}
	// Firmware that has no UUID fills the field with zeros or with ones.
	if uuid := strings.ToLower(h.text(dmi + "product_uuid")); strings.Trim(uuid, "0-") != "" && strings.Trim(uuid, "f-") != "" {
		report.SystemUUID = uuid
	}
	if h.exists("sys/firmware/efi") {
		report.BootModeDetected = UEFI
	}
	return report
}

// WithDevices adds disks and NICs to a report, so that the caller reports the very devices that it acts on.
func WithDevices(report wire.Report, disks []Disk, nics []NIC) wire.Report {
	for _, disk := range disks {
		// A BMC's virtual media must not count towards a minimum of disk space.
		if disk.Unusable == "" {
			report.Disks = append(report.Disks, disk.report())
		}
	}
	for _, nic := range nics {
		report.NICs = append(report.NICs, nic.report())
	}
	return report
}

func (h Host) path(name string) string {
	return filepath.Join(string(h), name)
}

func (h Host) exists(name string) bool {
	_, err := os.Stat(h.path(name))
	return err == nil
}

func (h Host) bytes(name string) []byte {
	content, _ := os.ReadFile(h.path(name))
	return content
}

func (h Host) text(name string) string {
	return clean(string(h.bytes(name)))
}

// number reads a decimal or "0x" hexadecimal number, or gives 0.
func (h Host) number(name string) int64 {
	n, _ := strconv.ParseInt(h.text(name), 0, 64)
	return n
}

// list returns the names in a directory, lowest first.
func (h Host) list(dir string) []string {
	entries, _ := os.ReadDir(h.path(dir))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	slices.SortFunc(names, compareNames)
	return names
}

// prefixLength is how many letters distinguish sd, vd and nvme.
const prefixLength = 2

// compareNames orders device names as the kernel hands them out: eth2 before
// eth10, and sdz before sdaa.
func compareNames(a, b string) int {
	return cmp.Or(
		strings.Compare(a[:min(prefixLength, len(a))], b[:min(prefixLength, len(b))]),
		cmp.Compare(len(a), len(b)),
		strings.Compare(a, b),
	)
}

// clean removes the padding of a firmware string.
func clean(s string) string {
	return strings.Trim(strings.ToValidUTF8(s, ""), " \t\r\n\x00")
}

// NIC is a physical Ethernet interface.
type NIC struct {
	Name   string
	MAC    net.HardwareAddr
	Driver string
	// Mbps is 0 where the driver knows no speed or the link is down.
	Mbps int64
	// Addresses is filled in by whoever configures the interface.
	Addresses []string
}

// NICs returns the host's interfaces, lowest name first.
func (h Host) NICs() []NIC {
	const ethernet = 1
	var nics []NIC
	for _, name := range h.list("sys/class/net") {
		dir := "sys/class/net/" + name
		mac, err := net.ParseMAC(h.text(dir + "/address"))
		if err != nil || h.number(dir+"/type") != ethernet || !h.exists(dir+"/device") {
			continue
		}
		nic := NIC{Name: name, MAC: mac, Mbps: max(0, h.number(dir+"/speed"))}
		if driver, err := os.Readlink(h.path(dir + "/device/driver")); err == nil {
			nic.Driver = filepath.Base(driver)
		}
		nics = append(nics, nic)
	}
	return nics
}

func (n NIC) report() wire.NIC {
	nic := wire.NIC{Name: n.Name, MACAddress: n.MAC.String(), Driver: n.Driver, IPAddresses: n.Addresses}
	if n.Mbps > 0 {
		nic.Speed = fmt.Sprintf("%dMbps", n.Mbps)
	}
	return nic
}
