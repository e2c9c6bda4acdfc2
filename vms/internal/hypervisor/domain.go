package hypervisor

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/vishvananda/netlink"
)

// Domain is a defined machine.
type Domain struct {
	hypervisor *Hypervisor
	handle     libvirt.Domain
	taps       []netlink.Link
	keyboard   keyboard
}

// Define creates a machine's disks, plugs it into its bridges and tells libvirt
// about it. The machine is off.
func (h *Hypervisor) Define(ctx context.Context, machine Machine) (*Domain, error) {
	// The name is no longer than those of libvirt's own sockets, which Start has measured.
	machine.consoleSocket = h.socket("tty-" + machine.UUID()[:8])
	domain := machine.definition()
	if domain.QEMUOverride != nil {
		if err := h.checkOverrides(ctx); err != nil {
			return nil, err
		}
	}
	definition, err := domain.Marshal()
	if err != nil {
		return nil, err
	}
	if err := machine.createFiles(); err != nil {
		return nil, err
	}
	d := &Domain{hypervisor: h, keyboard: keyboard{socket: machine.consoleSocket}}
	for _, nic := range machine.NICs {
		tap, err := plug(nic)
		if err != nil {
			return nil, errors.Join(err, d.unplug())
		}
		d.taps = append(d.taps, tap)
	}
	err = h.call(ctx, "defining the domain", func() (err error) {
		d.handle, err = h.client.DomainDefineXML(definition)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, d.unplug())
	}
	return d, nil
}

// State returns what libvirt's events have said about the domain.
func (d *Domain) State() State { return d.hypervisor.tracker.state(d.handle.Name) }

// Type sends keys to the domain's serial port, until they end.
func (d *Domain) Type(keys io.Reader) error { return d.keyboard.send(keys) }

// Observe makes observer the domain's one Observer.
func (d *Domain) Observe(observer Observer) { d.hypervisor.tracker.observe(d.handle.Name, observer) }

// CutPower stops the domain without warning, unless it is off.
func (d *Domain) CutPower(ctx context.Context) error {
	return d.switchState(ctx, "cutting the power of ", d.hypervisor.client.DomainDestroy)
}

// PowerOn starts the domain, unless it runs.
func (d *Domain) PowerOn(ctx context.Context) error {
	return d.switchState(ctx, "switching on ", d.hypervisor.client.DomainCreate)
}

// Reset restarts the domain without warning, unless it is off.
func (d *Domain) Reset(ctx context.Context) error {
	return d.switchState(ctx, "resetting ", func(domain libvirt.Domain) error { return d.hypervisor.client.DomainReset(domain, 0) })
}

// Hang stops the domain's processors, until its next reset or power-on.
func (d *Domain) Hang(ctx context.Context) error {
	return d.switchState(ctx, "stopping the processors of ", d.hypervisor.client.DomainSuspend)
}

// switchState does nothing to a domain in whose state the change makes no sense.
func (d *Domain) switchState(ctx context.Context, doing string, change func(libvirt.Domain) error) error {
	return d.hypervisor.call(ctx, doing+d.handle.Name, func() error { return ignoreOff(change(d.handle)) })
}

// afterReset ends a Hang.
func (h *Hypervisor) afterReset(domain libvirt.Domain) {
	_ = h.client.DomainResume(domain) // It fails for one that runs.
	h.bootPastMedium(domain)
}

// Remove cuts the domain's power, and removes its definition, NVRAM and bridge ports.
func (d *Domain) Remove() error {
	ctx := context.Background()
	err := d.CutPower(ctx)
	if err == nil {
		err = d.hypervisor.call(ctx, "removing "+d.handle.Name, func() error {
			return d.hypervisor.client.DomainUndefineFlags(d.handle, libvirt.DomainUndefineNvram)
		})
	}
	return errors.Join(err, d.unplug())
}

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

// typeTimeout is how long keys wait for a guest that does not read its serial port.
const typeTimeout = 5 * time.Second

// keyboard is the input of a serial port. Its socket is there only while QEMU runs,
// and is a new one after each power-on.
type keyboard struct {
	socket string
	// inUse guards conn. QEMU would leave a second client blocked.
	inUse sync.Mutex
	conn  net.Conn
}

func (k *keyboard) send(keys io.Reader) error {
	if !k.inUse.TryLock() {
		return errors.New("someone else is typing on this console")
	}
	defer k.inUse.Unlock()
	defer k.disconnect()
	_, err := io.Copy(k, keys)
	return err
}

// Write drops keys that no guest reads, as a serial line does.
func (k *keyboard) Write(keys []byte) (int, error) {
	if k.conn != nil && k.deliver(keys) {
		return len(keys), nil
	}
	k.disconnect()
	if conn, err := net.DialTimeout("unix", k.socket, typeTimeout); err == nil {
		// The log has the output. Left unread here, it would stall the guest.
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		k.conn = conn
		k.deliver(keys)
	}
	return len(keys), nil
}

// deliver is false if the connection is lost before any key has gone.
func (k *keyboard) deliver(keys []byte) bool {
	_ = k.conn.SetWriteDeadline(time.Now().Add(typeTimeout)) // If this fails, so does the write.
	n, err := k.conn.Write(keys)
	return err == nil || n > 0
}

func (k *keyboard) disconnect() {
	if k.conn != nil {
		_ = k.conn.Close()
		k.conn = nil
	}
}
