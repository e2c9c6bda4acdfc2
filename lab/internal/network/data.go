package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
)

const (
	// dataTrunk is the lab's port on DataBridge, and dataVLANLink has DataGateway.
	dataTrunk    = "data0-trunk"
	dataVLANLink = "vlan100"

	// An 802.1Q tag follows a frame's two addresses: its type, then priority and VLAN.
	tagOffset, tagSize = 12, 4
	tagType, vlanMask  = 0x8100, 0x0fff
	maxFrame           = 64 << 10
)

// CreateData adds the data network to what Create has built. This process tags the lab's
// own frames, for as long as it runs, since not every kernel can make a VLAN device.
func CreateData() error {
	if err := requireLab(); err != nil {
		return err
	}
	if err := addBridge(DataBridge, 3, nil); err != nil {
		return err
	}
	bridge, err := netlink.LinkByName(DataBridge)
	if err != nil {
		return err
	}
	trunk, trunkErr := addTap(dataTrunk)
	vlan, vlanErr := addTap(dataVLANLink)
	if err := errors.Join(trunkErr, vlanErr); err != nil {
		return err
	}
	address := &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(DataGateway, DataSubnet.Bits()))}
	if err := errors.Join(netlink.LinkSetMaster(trunk, bridge), netlink.AddrAdd(vlan, address)); err != nil {
		return fmt.Errorf("joining the data network: %w", err)
	}
	go relay(trunk.Fds[0], vlan.Fds[0], addTag)
	go relay(vlan.Fds[0], trunk.Fds[0], removeTag)
	return nil
}

func addTap(name string) (*netlink.Tuntap, error) {
	tap := &netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: name}, Mode: netlink.TUNTAP_MODE_TAP,
		Flags: netlink.TUNTAP_TUN_EXCL | netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true,
	}
	if err := netlink.LinkAdd(tap); err != nil {
		return nil, fmt.Errorf("creating the tap device %s, which needs /dev/net/tun: %w", name, err)
	}
	return tap, netlink.LinkSetUp(tap)
}

// relay passes on each frame for which change returns one.
func relay(to io.Writer, from io.Reader, change func([]byte) []byte) {
	for buffer := make([]byte, maxFrame); ; {
		n, err := from.Read(buffer)
		if err != nil {
			log.Printf("the lab has left the data network: %v", err)
			return
		}
		if frame := change(buffer[:n]); frame != nil {
			_, _ = to.Write(frame) // Ethernet may lose a frame.
		}
	}
}

func addTag(frame []byte) []byte {
	if len(frame) < tagOffset {
		return nil
	}
	return slices.Concat(frame[:tagOffset], binary.BigEndian.AppendUint32(nil, tagType<<16|DataVLAN), frame[tagOffset:])
}

// removeTag returns nil for a frame that is not of DataVLAN.
func removeTag(frame []byte) []byte {
	if len(frame) < tagOffset+tagSize || binary.BigEndian.Uint16(frame[tagOffset:]) != tagType ||
		binary.BigEndian.Uint16(frame[tagOffset+2:])&vlanMask != DataVLAN {
		return nil
	}
	return slices.Concat(frame[:tagOffset], frame[tagOffset+tagSize:])
}
