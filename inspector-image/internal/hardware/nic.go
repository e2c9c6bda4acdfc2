package hardware

import (
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/api/wire"
)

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
