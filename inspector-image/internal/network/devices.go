package network

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
)

// linkCheckInterval, in milliseconds, lets a bond notice a member that has no link.
const linkCheckInterval = 100

// Add creates a bond or a VLAN, or finds a NIC, and brings it up.
func (Kernel) Add(device Device) error {
	if err := create(device); err != nil {
		return err
	}
	link, err := netlink.LinkByName(device.Name)
	if err != nil {
		return err
	}
	if mac, _ := net.ParseMAC(device.MAC); mac != nil { // Without a valid one it keeps its own.
		if err := errors.Join(netlink.LinkSetDown(link), netlink.LinkSetHardwareAddr(link, mac)); err != nil {
			return fmt.Errorf("giving it the address %s: %w", mac, err)
		}
	}
	if device.MTU != 0 {
		_ = netlink.LinkSetMTU(link, device.MTU) // A NIC that cannot do it still works with its own.
	}
	for _, name := range device.Members {
		member, err := netlink.LinkByName(name)
		if err == nil {
			err = errors.Join(netlink.LinkSetDown(member), netlink.LinkSetMaster(member, link))
		}
		if err != nil {
			return fmt.Errorf("adding %s: %w", name, err)
		}
	}
	return netlink.LinkSetUp(link)
}

func create(device Device) error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = device.Name
	switch {
	case device.Parent != "":
		parent, err := netlink.LinkByName(device.Parent)
		if err != nil {
			return err
		}
		attributes.ParentIndex = parent.Attrs().Index
		return netlink.LinkAdd(&netlink.Vlan{LinkAttrs: attributes, VlanId: device.VLAN})
	case len(device.Members) > 0:
		bond, p := netlink.NewLinkBond(attributes), device.Bond
		bond.Miimon = cmp.Or(int(p.MIIMonitorInterval), linkCheckInterval)
		if bond.Mode = netlink.StringToBondMode(cmp.Or(p.Mode, "balance-rr")); bond.Mode == netlink.BOND_MODE_UNKNOWN {
			return fmt.Errorf("a bond has no mode %q; use a name such as active-backup or 802.3ad", p.Mode)
		}
		if bond.Mode == netlink.BOND_MODE_802_3AD && p.LACPRate == "fast" {
			bond.LacpRate = netlink.BOND_LACP_RATE_FAST
		}
		return netlink.LinkAdd(bond)
	}
	return nil
}

// Reset deletes a bond or a VLAN, or takes a NIC's addresses, and so its routes. The NIC keeps its link.
func (Kernel) Reset(device Device) error {
	link, err := netlink.LinkByName(device.Name)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil
	} else if err != nil {
		return err
	}
	if device.Parent != "" || len(device.Members) > 0 {
		return netlink.LinkDel(link)
	}
	addresses, err := netlink.AddrList(link, netlink.FAMILY_V4)
	for i := len(addresses) - 1; i >= 0; i-- { // The first of a subnet would take the others with it.
		err = errors.Join(err, netlink.AddrDel(link, &addresses[i]))
	}
	return err
}
