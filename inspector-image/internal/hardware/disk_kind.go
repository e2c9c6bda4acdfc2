package hardware

import (
	"regexp"
	"strings"
)

var (
	// mediaName matches the vendors and models of a BMC's media and of cartridges.
	mediaName    = regexp.MustCompile(`(?i)virtual|floppy|\bRDX\b|card ?reader`)
	firmwareArea = regexp.MustCompile(`^mmcblk\d+(boot\d|rpmb)$`)
	iscsiSession = regexp.MustCompile(`/session\d+/`)
)

func (h Host) unusable(name string) string {
	dir := "sys/block/" + name
	switch {
	case !h.exists(dir+"/device") || h.number(dir+"/hidden") == 1:
		return noDevice
	case h.number(dir+"/size") == 0:
		return noMedium
	case h.number(dir+"/ro") == 1:
		return readOnly
	case h.onUSB(name):
		return "attached by USB"
	case h.isRemovable(name):
		return "removable"
	case len(h.list(dir+"/holders")) > 0:
		return "in use"
	}
	return ""
}

func (h Host) onUSB(name string) bool { return strings.Contains(h.sysPath("sys/block/"+name), "/usb") }

func (h Host) isRemovable(name string) bool {
	return h.number("sys/block/"+name+"/removable") == 1 && !h.inHotSwapBay(name)
}

// inHotSwapBay distinguishes an ordinary disk, which the kernel calls removable on a
// hot-plug port, from a CD, a card or a BMC's virtual media.
func (h Host) inHotSwapBay(name string) bool {
	const scsiDisk = 0
	device := "sys/block/" + name + "/device/"
	ordinary := strings.HasPrefix(name, "sd") || strings.HasPrefix(name, "nvme") || strings.HasPrefix(name, "vd")
	return ordinary && h.number(device+"type") == scsiDisk && !mediaName.MatchString(h.text(device+"vendor")+" "+h.text(device+"model"))
}

// fabric names the network by which a disk is reached, if it is not the server's own.
func (h Host) fabric(name string) string {
	dir := "sys/block/" + name
	sysPath, host := h.sysPath(dir), "host"+strings.Split(h.hctl(name), ":")[0]
	switch {
	case strings.Contains(sysPath, "/rport-") || h.exists("sys/class/fc_host/"+host):
		return "Fibre Channel"
	case iscsiSession.MatchString(sysPath) || h.exists("sys/class/iscsi_host/"+host):
		return "iSCSI"
	case h.exists("sys/class/srp_host/" + host):
		return "SRP"
	case !strings.HasPrefix(name, "nvme"):
		return ""
	}
	// The device is a controller, or a subsystem that lists its controllers.
	for _, controller := range append(h.list(dir+"/device"), "") {
		if transport := h.text(dir + "/device/" + controller + "/transport"); transport != "" && transport != "pcie" {
			return "NVMe over " + transport
		}
	}
	return ""
}

func (h Host) hctl(name string) string {
	if address := scsiAddress.FindStringSubmatch(h.sysPath("sys/block/" + name)); address != nil {
		return strings.Join(address[2:], ":")
	}
	return ""
}

// wwn returns the WWN with the vendor's extension, if there is one.
func (h Host) wwn(dir string, links []string) string {
	for _, link := range links {
		if wwn, ok := strings.CutPrefix(link, byID+"wwn-"); ok {
			return wwn
		}
	}
	if number, ok := strings.CutPrefix(h.text(dir+"/device/wwid"), "naa."); ok {
		return "0x" + number
	}
	// For an NVMe disk with no WWN, the kernel invents one from the serial number.
	if wwid := h.text(dir + "/wwid"); !strings.HasPrefix(wwid, "nvme.") {
		return wwid
	}
	return ""
}
