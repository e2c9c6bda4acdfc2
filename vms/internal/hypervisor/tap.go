package hypervisor

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
)

// tap is the bridge port of a NIC. libvirt uses it but does not manage it, so
// its state survives the domain's power cycles and the BMC's redefinitions.
type tap struct{ link netlink.Link }

// tapName fills the 15 characters that a link's name may have.
func (n NIC) tapName() string { return "tap" + hex.EncodeToString(n.MAC) }

func plug(nic NIC) (tap, error) {
	bridge, err := netlink.LinkByName(nic.Bridge)
	if err != nil {
		return tap{}, fmt.Errorf("bridge %s: %w", nic.Bridge, err)
	}
	if _, err := netlink.LinkByName(nic.tapName()); err == nil {
		return tap{}, fmt.Errorf("another NIC has the address %s", nic.MAC)
	}
	t := tap{&netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: nic.tapName()},
		Mode:      netlink.TUNTAP_MODE_TAP,
		Flags:     netlink.TUNTAP_TUN_EXCL | netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
	}}
	if err := netlink.LinkAdd(t.link); err != nil {
		return tap{}, fmt.Errorf("creating a tap device, which needs /dev/net/tun: %w", err)
	}
	if err := errors.Join(netlink.LinkSetMaster(t.link, bridge), t.set(true)); err != nil {
		return tap{}, errors.Join(fmt.Errorf("plugging %s into %s: %w", nic.MAC, nic.Bridge, err), t.remove())
	}
	return t, nil
}

func (t tap) set(up bool) error {
	if up {
		return netlink.LinkSetUp(t.link)
	}
	return netlink.LinkSetDown(t.link)
}

func (t tap) remove() error { return netlink.LinkDel(t.link) }
