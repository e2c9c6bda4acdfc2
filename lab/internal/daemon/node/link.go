package node

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// port is the bridge's end of the node's link.
func (n *Node) port() netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "sim" + hex.EncodeToString(n.MAC)}}
}

// connect gives a container its NIC, on which it will ask DHCP for its address.
func (n *Node) connect(ctx context.Context, b *boot) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if ctx.Err() != nil {
		return nil // The next boot may be using the address.
	}
	if err := network.LendSimAddress(n.Address); err != nil {
		return err
	}
	n.hasAddress = true
	attributes := netlink.NewLinkAttrs()
	attributes.Name = n.port().Attrs().Name
	link := netlink.NewVeth(attributes)
	link.PeerName, link.PeerHardwareAddr, link.PeerNamespace = "eth0", n.MAC, netlink.NsPid(b.init.Pid)
	if err := netlink.LinkAdd(link); err != nil {
		return fmt.Errorf("making its NIC: %w", err)
	}
	n.running = b
	return errors.Join(n.plug(), netlink.LinkSetUp(link))
}

func (n *Node) disconnect() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.running = nil
	_ = netlink.LinkDel(n.port()) // It may have gone with the container.
}

// SetLink is as for a VM: the node keeps its carrier, and the setting outlasts a boot.
func (n *Node) SetLink(up bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unplugged = !up; n.running == nil {
		return nil
	}
	return n.plug()
}

func (n *Node) plug() error {
	if n.unplugged {
		return netlink.LinkSetNoMaster(n.port())
	}
	bridge, err := netlink.LinkByName(network.ProvisioningBridge)
	if err != nil {
		return err
	}
	return netlink.LinkSetMaster(n.port(), bridge)
}

// ReturnAddress lets the lab's own process use the host's address again. Until then, a node
// that is off answers nothing.
func (n *Node) ReturnAddress() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.hasAddress {
		return nil
	}
	n.hasAddress = false
	return network.ReturnSimAddress(n.Address)
}
