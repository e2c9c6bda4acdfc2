package hypervisor

import (
	"context"
	"errors"

	"github.com/digitalocean/go-libvirt"
)

// StallWrites lets one more write through to a virtio disk of a running domain, and keeps
// back those that follow, or with false lets them go. It lasts until the domain is off.
//
// QEMU's throttle charges a request after it has let it pass. So at one byte a second
// the first passes at once, and the next waits a second for each byte of the first.
func (d *Domain) StallWrites(ctx context.Context, disk Disk, stalled bool) error {
	var rate uint64
	if stalled {
		rate = 1
	}
	limit := []libvirt.TypedParam{{Field: libvirt.DomainBlockIotuneWriteBytesSec, Value: *libvirt.NewTypedParamValueUllong(rate)}}
	return d.hypervisor.call(ctx, "limiting the writes of "+d.handle.Name, func() error {
		return ignoreOff(d.hypervisor.client.DomainSetBlockIOTune(d.handle, disk.Path, limit, uint32(libvirt.DomainAffectLive)))
	})
}

// Writes counts those that a disk has finished since the domain was switched on.
func (d *Domain) Writes(ctx context.Context, disk Disk) (int64, error) {
	counted := make(chan int64, 1)
	err := d.hypervisor.call(ctx, "counting the writes of "+d.handle.Name, func() error {
		_, _, writes, _, _, err := d.hypervisor.client.DomainBlockStats(d.handle, disk.Path)
		counted <- writes
		return ignoreOff(err)
	})
	if err != nil {
		return 0, err
	}
	return <-counted, nil
}

// ignoreOff drops the error with which libvirt says that a domain is not running.
func ignoreOff(err error) error {
	if failure, ok := errors.AsType[libvirt.Error](err); ok && failure.Code == uint32(libvirt.ErrOperationInvalid) {
		return nil
	}
	return err
}

// SetDiskFailed keeps back every request to a virtio disk but the first, or lets them go. It
// outlasts power cycles.
func (d *Domain) SetDiskFailed(ctx context.Context, disk Disk, failed bool) error {
	rate := *libvirt.NewTypedParamValueUllong(map[bool]uint64{true: 1}[failed])
	limits := []libvirt.TypedParam{{Field: libvirt.DomainBlockIotuneReadBytesSec, Value: rate}, {Field: libvirt.DomainBlockIotuneWriteBytesSec, Value: rate}}
	return d.hypervisor.call(ctx, "limiting a disk of "+d.handle.Name, func() error {
		set := func(which libvirt.DomainModificationImpact) error {
			return d.hypervisor.client.DomainSetBlockIOTune(d.handle, disk.Path, limits, uint32(which))
		}
		return errors.Join(set(libvirt.DomainAffectConfig), ignoreOff(set(libvirt.DomainAffectLive)))
	})
}
