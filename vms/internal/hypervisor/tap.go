package hypervisor

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
)

// tapName fills the 15 characters that a link's name may have.
func (n NIC) tapName() string { return "tap" + hex.EncodeToString(n.MAC) }

// plug creates the bridge port of a NIC. libvirt uses it but does not manage it, so
// its state survives the domain's power cycles and the BMC's redefinitions.
func plug(nic NIC) (netlink.Link, error) {
	bridge, err := netlink.LinkByName(nic.Bridge)
	if err != nil {
		return nil, fmt.Errorf("bridge %s: %w", nic.Bridge, err)
	}
	if _, err := netlink.LinkByName(nic.tapName()); err == nil {
		return nil, fmt.Errorf("another NIC has the address %s", nic.MAC)
	}
	tap := &netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: nic.tapName()},
		Mode:      netlink.TUNTAP_MODE_TAP,
		Flags:     netlink.TUNTAP_TUN_EXCL | netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
	}
	if err := netlink.LinkAdd(tap); err != nil {
		return nil, fmt.Errorf("creating a tap device, which needs /dev/net/tun: %w", err)
	}
	if err := errors.Join(netlink.LinkSetMaster(tap, bridge), netlink.LinkSetUp(tap)); err != nil {
		return nil, errors.Join(fmt.Errorf("plugging %s into %s: %w", nic.MAC, nic.Bridge, err), netlink.LinkDel(tap))
	}
	return tap, nil
}

// SetLink switches the domain's bridge ports on or off.
func (d *Domain) SetLink(up bool) error {
	if up {
		return d.eachTap(netlink.LinkSetUp)
	}
	return d.eachTap(netlink.LinkSetDown)
}

func (d *Domain) unplug() error { return d.eachTap(netlink.LinkDel) }

func (d *Domain) eachTap(do func(netlink.Link) error) (err error) {
	for _, tap := range d.taps {
		err = errors.Join(err, do(tap))
	}
	return err
}
