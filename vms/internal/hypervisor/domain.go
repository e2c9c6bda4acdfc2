package hypervisor

import (
	"context"
	"errors"
	"io"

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
	return d.hypervisor.call(ctx, "cutting the power of "+d.handle.Name, func() error {
		err := d.hypervisor.client.DomainDestroy(d.handle)
		if failure, ok := errors.AsType[libvirt.Error](err); ok && failure.Code == uint32(libvirt.ErrOperationInvalid) {
			return nil
		}
		return err
	})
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
