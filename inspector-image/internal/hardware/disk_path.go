package hardware

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// These match the path of a device in sysfs.
var (
	// Of a chain of bridges only the last address counts. A second chain starts
	// behind a volume management device.
	pciChain      = regexp.MustCompile(`(?:/([0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]))+`)
	nvmeSubsystem = regexp.MustCompile(`/nvme-subsystem/.*/(nvme\d+)n\d+$`)
	virtioDisk    = regexp.MustCompile(`/virtio\d+/block/`)
	scsiHost      = regexp.MustCompile(`^(.*)/host\d+/`)
	scsiAddress   = regexp.MustCompile(`/(target[\d:]+)/(\d+):(\d+):(\d+):(\d+)/block/`)
	ataPort       = regexp.MustCompile(`/(ata\d+)/host\d+/`)
	sasEnd        = regexp.MustCompile(`/([^/]+)/(port-[\d:]+)/(end_device-[\d:]+)/target`)
)

// pathNames returns a disk's names in /dev/disk/by-path. It knows PCI only.
func (h Host) pathNames(name string) (pathNames []string) {
	sysPath := h.diskSysPath(name)
	var bus string
	for _, chain := range pciChain.FindAllStringSubmatch(sysPath, -1) {
		bus += "pci-" + chain[1] + "-"
	}
	switch namespace := h.text("sys/block/" + name + "/nsid"); {
	case bus == "" || strings.Contains(sysPath, "/usb"):
		return nil
	case namespace != "":
		return []string{bus + "nvme-" + namespace}
	case virtioDisk.MatchString(sysPath):
		bus = strings.TrimSuffix(bus, "-")
		return []string{bus, "virtio-" + bus}
	}
	for _, pathName := range h.scsiPathNames(sysPath) {
		pathNames = append(pathNames, bus+pathName)
	}
	return pathNames
}

// diskSysPath is the sysfs path of a disk, or of its controller if the disk is on no bus.
func (h Host) diskSysPath(name string) string {
	sysPath := h.sysPath("sys/block/" + name)
	if match := nvmeSubsystem.FindStringSubmatch(sysPath); match != nil {
		return h.sysPath("sys/class/nvme/" + match[1]) // Such a disk is virtual, and named after a controller.
	}
	return sysPath
}

// sysPath resolves a sysfs link to its path in sys/devices.
func (h Host) sysPath(link string) string {
	target, _ := os.Readlink(h.path(link))
	return path.Join(path.Dir(link), target)
}

// scsiPathNames returns the part of the names that follows the controller.
func (h Host) scsiPathNames(sysPath string) []string {
	address, controller := scsiAddress.FindStringSubmatch(sysPath), scsiHost.FindStringSubmatch(sysPath)
	if address == nil || controller == nil {
		return nil
	}
	targetName, host, channel, target, lun := address[1], address[2], address[3], address[4], address[5]
	switch ata, sas := ataPort.FindStringSubmatch(sysPath), sasEnd.FindStringSubmatch(sysPath); {
	case strings.Contains(sysPath, "/rport-"):
		return []string{"fc-" + h.text("sys/class/fc_transport/"+targetName+"/port_name") + lunName(lun)}
	case sas != nil:
		return []string{h.sasPathName(sas[1], sas[2], sas[3]) + lunName(lun)}
	case ata != nil:
		port := "ata-" + h.text("sys/class/ata_port/"+ata[1]+"/port_no")
		if channel != "0" { // Behind a port multiplier.
			return []string{port + "." + channel + ".0", port}
		}
		return []string{port + "." + target, port}
	}
	// Host numbers depend on the order of probing, so udev counts from the controller's first.
	var first int
	for _, name := range h.list(controller[1]) {
		if _, err := fmt.Sscanf(name, "host%d", &first); err == nil {
			break
		}
	}
	number, _ := strconv.Atoi(host)
	return []string{fmt.Sprintf("scsi-%d:%s:%s:%s", number-first, channel, target, lun)}
}

// sasPathName names an end device, whose port belongs to a host or an expander.
func (h Host) sasPathName(owner, port, end string) string {
	const devices = "sys/class/sas_device/"
	if h.number("sys/class/sas_port/"+port+"/num_phys") != 1 {
		return "sas-" + h.text(devices+end+"/sas_address")
	}
	phy := "phy" + h.text(devices+end+"/phy_identifier")
	if expander := h.text(devices + owner + "/sas_address"); expander != "" {
		return "sas-exp" + expander + "-" + phy
	}
	return "sas-" + phy
}

func lunName(lun string) string {
	if n, _ := strconv.ParseUint(lun, 10, 64); n >= 256 {
		return fmt.Sprintf("-lun-0x%04x%04x00000000", n&0xffff, n>>16&0xffff)
	}
	return "-lun-" + lun
}
