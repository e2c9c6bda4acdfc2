package vms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

// Spec describes a server: a q35 machine with ACPI and a serial console.
type Spec struct {
	// Name is a DNS label. The SMBIOS serial number is "B7-" and the name.
	Name      string
	Cores     int
	MemoryMiB int
	// UEFI gives it OVMF in place of SeaBIOS.
	UEFI bool
	// SecureBoot has OVMF start only what is signed under Microsoft's keys.
	SecureBoot bool
	// Disks are tried in this order when the server boots from disk, except that
	// the SATA ones all take the place of the first of them, and so do the others.
	Disks []Disk
	// NICs are tried in this order when it boots from the network.
	NICs []NIC
	BMC  BMC
}

// Disk takes space only as it is written. The serial number of a server's first
// disk is "D0-" and its name, cut to 20 characters; the next has "D1-".
type Disk struct {
	SizeGiB int
	// Bus is BusVirtio if empty.
	Bus Bus
}

// Bus is how a disk is attached.
type Bus string

// The buses.
const (
	BusVirtio Bus = "virtio"
	BusNVMe   Bus = hypervisor.NVMe
	BusSATA   Bus = hypervisor.SATA
)

// Model is a kind of network card.
type Model string

// The models. ModelE1000 is Intel's 82540EM.
const (
	ModelVirtio Model = "virtio"
	ModelE1000  Model = "e1000"
)

// The most disks and NICs that a server can have.
const (
	MaxDisks     = hypervisor.MaxDisks
	MaxSATADisks = hypervisor.MaxSATADisks
	MaxNICs      = hypervisor.MaxNICs
)

// NIC is a network card with a boot ROM.
type NIC struct {
	// Model is ModelVirtio if empty.
	Model Model
	MAC   net.HardwareAddr
	// Bridge names the existing bridge that it is plugged into.
	Bridge string
}

// BMC is a server's Redfish service.
type BMC struct {
	// Address is where it serves HTTPS. The IP address must be a local one.
	Address  netip.AddrPort
	Username string
	Password string
}

const (
	minMemoryMiB = 128
	maxDiskGiB   = 16 << 10
	// maxPassword is all that bcrypt reads.
	maxPassword = 72
)

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

func (s Spec) validate() error {
	switch {
	case !dnsLabel.MatchString(s.Name):
		return errors.New("the name must be at most 63 lower-case letters, digits and inner hyphens")
	case s.Cores < 1:
		return errors.New("it needs at least one core")
	case s.MemoryMiB < minMemoryMiB:
		return fmt.Errorf("it needs at least %d MiB of memory", minMemoryMiB)
	case s.SecureBoot && !s.UEFI:
		return errors.New("it needs UEFI for Secure Boot")
	case len(s.Disks) < 1 || len(s.Disks) > hypervisor.MaxDisks:
		return fmt.Errorf("it needs 1 to %d disks", hypervisor.MaxDisks)
	case len(s.NICs) < 1 || len(s.NICs) > hypervisor.MaxNICs:
		return fmt.Errorf("it needs 1 to %d NICs", hypervisor.MaxNICs)
	}
	sata := 0
	for i, disk := range s.Disks {
		if disk.SizeGiB < 1 || disk.SizeGiB > maxDiskGiB {
			return fmt.Errorf("disk %d must have 1 to %d GiB", i, maxDiskGiB)
		}
		if !slices.Contains([]Bus{"", BusVirtio, BusNVMe, BusSATA}, disk.Bus) {
			return fmt.Errorf("disk %d must be on the bus virtio, nvme or sata, not %q", i, disk.Bus)
		}
		if disk.Bus == BusSATA {
			sata++
		}
		if sata > MaxSATADisks {
			return fmt.Errorf("it can have at most %d SATA disks", MaxSATADisks)
		}
	}
	for i, nic := range s.NICs {
		if len(nic.MAC) != 6 || nic.MAC[0]&1 != 0 {
			return fmt.Errorf("NIC %d needs a unicast Ethernet address, not %q", i, nic.MAC)
		}
		if nic.Model != "" && nic.Model != ModelVirtio && nic.Model != ModelE1000 {
			return fmt.Errorf("NIC %d must be of the model virtio or e1000, not %q", i, nic.Model)
		}
		if nic.Bridge == "" {
			return fmt.Errorf("NIC %d needs a bridge", i)
		}
	}
	return s.BMC.validate()
}

func (b BMC) validate() error {
	switch {
	case !b.Address.IsValid() || b.Address.Addr().IsUnspecified() || b.Address.Port() == 0:
		return errors.New("the BMC needs an IP address and a port of its own")
	case b.Username == "" || strings.ContainsAny(b.Username, ": \t\r\n"):
		return errors.New("the BMC needs a user name without colons or spaces")
	case b.Password == "" || len(b.Password) > maxPassword:
		return fmt.Errorf("the BMC needs a password of 1 to %d bytes", maxPassword)
	}
	return nil
}

// Where Debian's packages keep the firmware.
const (
	biosFile  = "usr/share/seabios/bios-256k.bin"
	uefiFile  = "usr/share/OVMF/OVMF_CODE_4M.fd"
	nvramFile = "usr/share/OVMF/OVMF_VARS_4M.fd"
	// secureNVRAMFile has the keys. uefiFile enforces them without System Management Mode, which
	// is slow to emulate, and only keeps a guest's kernel from changing them.
	secureNVRAMFile = "usr/share/OVMF/OVMF_VARS_4M.ms.fd"
	romDir          = "usr/lib/ipxe/qemu/"
	nicROMFile      = romDir + "pxe-virtio.rom"
)

// Firmware returns a directory for Config.FirmwareDir. Unless the cache in
// cacheDir has them, it downloads SeaBIOS, OVMF and the NICs' boot ROMs from
// Debian. It needs no root.
func Firmware(ctx context.Context, cacheDir string) (string, error) {
	return debian.Packages(ctx, cache.Dir(cacheDir), debian.Bookworm, "seabios", "ovmf", "ipxe-qemu")
}

// rom returns the boot ROM of one of the server's NICs.
func (s Spec) rom(nic NIC) string {
	kind := "pxe"
	if s.UEFI {
		kind = "efi"
	}
	return fmt.Sprintf("%s%s-%s.rom", romDir, kind, cmp.Or(nic.Model, ModelVirtio))
}

// nvram returns the UEFI variables with which the server starts.
func (s Spec) nvram() string {
	if s.SecureBoot {
		return secureNVRAMFile
	}
	return nvramFile
}

// firmware returns every file that the server needs.
func (s Spec) firmware() []string {
	files := []string{biosFile}
	if s.UEFI {
		files = []string{uefiFile, s.nvram()}
	}
	for _, nic := range s.NICs {
		files = append(files, s.rom(nic))
	}
	return files
}

func (c Config) checkFirmware(files ...string) error {
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(c.FirmwareDir, file)); err != nil {
			return fmt.Errorf("firmware is missing (%w); remove %s and it will be fetched again", err, c.FirmwareDir)
		}
	}
	return nil
}
