// Package erase carries out the manager's order to erase disks.
//
// An Order decides which disks it means, and a Plan erases them. Each disk's first sector
// is marked first and zeroed last, so an erase that is cut short is recognised by the next.
package erase

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

// Order is the manager's, with what the run knows besides.
type Order struct {
	wire.EraseOrder
	// Owner is the host's provider ID.
	Owner string
	// Target is the disk that a machine's run is about to write. It is nil in any other run.
	Target *hardware.Disk
}

// Plan is what an order comes to on one server.
type Plan struct {
	Disks []hardware.Disk
	// Wide is set if Disks are all the local ones. MetadataOnly spares all but their tables and signatures.
	Wide, MetadataOnly bool
	// Warnings name what was ordered and will not be erased.
	Warnings []string

	// listed are the names of the order's installs.
	listed []string
}

// Awaited names a disk of the order that has not appeared. It needs no contents.
func (o Order) Awaited(disks []hardware.Disk) string {
	for _, install := range o.Installs {
		if install.Disk != nil && !slices.ContainsFunc(disks, func(d hardware.Disk) bool { return mayBe(d, *install.Disk) }) {
			return "disk " + describe(*install.Disk) + ", which is to be erased"
		}
	}
	return ""
}

// Plan chooses among disks, whose contents must have been read. After an error nothing may be erased.
func (o Order) Plan(disks []hardware.Disk) (Plan, error) {
	if !slices.Contains([]wire.EraseScope{wire.ScopeInstalls, wire.ScopeMetadata, wire.ScopeAll}, o.Scope) {
		return Plan{}, fmt.Errorf("this inspector does not know the scope %q; use the one of the manager's release", o.Scope)
	}
	p := Plan{Wide: o.Scope != wire.ScopeInstalls}
	for _, install := range o.Installs {
		p.listed = append(p.listed, diskscan.InstallName(install.ID, o.Owner))
	}
	for _, disk := range disks {
		if o.AnyInstall && disk.IsLocal() && disk.Content.Install != "" && (disk.Content.Owner == o.Owner || disk.Content.Unfinished) {
			p.Disks = append(p.Disks, disk)
		}
	}
	for _, disk := range o.locate(&p, disks) {
		switch {
		case !disk.IsLocal():
			p.warn("%s was not erased: it is %s", disk.Name, notLocal(disk))
		case p.mayErase(disk):
			p.Disks = append(p.Disks, disk)
		case o.neverWritten(disk) && (disk.Content.Install == "" || o.Scope == wire.ScopeInstalls):
			if !p.Wide {
				p.warn("%s was not erased: the last run did not get to write it", disk.Name)
			}
		case o.Target == nil:
			return Plan{}, fmt.Errorf("nothing was erased: %s is not as the manager left it, but holds %s; "+
				"set spec.cleaning.mode to Full to erase all disks or to Disabled to keep them, with a new spec.cleaning.request", disk, holding(disk))
		case disk.Is(*o.Target):
			p.Wide, p.Disks = false, append(p.Disks, disk)
		default:
			p.Wide = false
			p.warn("%s was not erased: it is not as the manager left it, but holds %s", disk.Name, holding(disk))
		}
	}
	if p.Wide {
		p.MetadataOnly = o.Scope == wire.ScopeMetadata
		p.Disks = slices.DeleteFunc(slices.Clone(disks), func(d hardware.Disk) bool { return !d.IsLocal() })
	} else if o.Scope != wire.ScopeInstalls {
		p.warn("the other disks were not erased, since the manager's records are out of date")
	}
	if err := p.checkWritable(disks); err != nil {
		return Plan{}, err
	}
	return p, nil
}

// locate returns the disks of the order's installs, each once, and warns of those that are gone.
func (o Order) locate(p *Plan, disks []hardware.Disk) (located []hardware.Disk) {
	var missing []wire.Install
	for i, install := range o.Installs {
		found := o.disksOf(install, p.listed[i], p.listed, disks)
		if len(found) == 0 {
			missing = append(missing, install)
		}
		for _, disk := range found {
			if !slices.ContainsFunc(located, disk.Is) {
				located = append(located, disk)
			}
		}
	}
	for _, install := range missing {
		inPlace := func(d hardware.Disk) bool { return mayBe(d, *install.Disk) }
		switch {
		case install.Disk == nil:
			p.warn("an earlier OS was not erased: no disk holds it")
		case hasIdentity(*install.Disk) && !slices.ContainsFunc(filter(disks, hardware.Disk.HasMedium), inPlace):
			p.warn("disk %s was not erased: it is gone", describe(*install.Disk))
		case !slices.ContainsFunc(located, inPlace): // Or a later install replaced it.
			p.warn("the OS that was on %s was not erased: no disk holds it", describe(*install.Disk))
		}
	}
	return located
}

// disksOf finds an install's disk by its identity, and by the mark where that is not enough.
func (o Order) disksOf(install wire.Install, name string, listed []string, disks []hardware.Disk) []hardware.Disk {
	disks = filter(disks, hardware.Disk.HasMedium)
	if install.Disk != nil && hasIdentity(*install.Disk) {
		disks = filter(disks, func(d hardware.Disk) bool { return mayBe(d, *install.Disk) })
		// An NVMe drive's namespaces, and some controllers' volumes, share a serial number.
		if len(disks) > 0 && !slices.ContainsFunc(disks, func(d hardware.Disk) bool { return !d.Is(disks[0]) }) {
			return disks[:1]
		}
	}
	if marked := filter(disks, func(d hardware.Disk) bool { return d.Content.Install == name }); len(marked) > 0 {
		return marked
	}
	// It cannot be called gone while a disk may hide it, or holds what has replaced it.
	return filter(disks, func(d hardware.Disk) bool {
		inPlace := install.Disk != nil && mayBe(d, *install.Disk)
		unlisted := d.Content.Install != "" && !slices.Contains(listed, d.Content.Install)
		return d.IsLocal() && (inPlace && !d.Content.Readable || unlisted && (inPlace || d.Content.Owner == o.Owner))
	})
}

// neverWritten reports whether a disk looks as it did before a run that may have failed early.
func (o Order) neverWritten(disk hardware.Disk) bool {
	return disk.Content.Readable && slices.ContainsFunc(o.Installs, func(install wire.Install) bool {
		return install.ID != "" && install.Disk != nil && mayBe(disk, *install.Disk) && install.Disk.Contents == disk.Content.String()
	})
}

// mayErase reports whether a disk holds a listed install, finished or not, or nothing.
func (p *Plan) mayErase(disk hardware.Disk) bool {
	if disk.Content.Install != "" {
		return slices.Contains(p.listed, disk.Content.Install)
	}
	return disk.Content.Blank
}

func (p *Plan) checkWritable(all []hardware.Disk) error {
	for _, disk := range filter(p.Disks, hardware.Disk.IsReadOnly) {
		if !p.MetadataOnly || slices.Contains(p.listed, disk.Content.Install) {
			return fmt.Errorf("nothing was erased: %s is read-only; make it writable or remove it", disk.Name)
		}
		p.warn("%s was not erased: it is read-only", disk.Name)
	}
	if p.Disks = slices.DeleteFunc(p.Disks, hardware.Disk.IsReadOnly); p.Wide && len(p.Disks) == 0 {
		return errors.New("no local disk to erase; check the cabling and that the inspector has the controller's driver" + hardware.Found(all, ""))
	}
	return nil
}

func (p *Plan) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, text) {
		p.Warnings = append(p.Warnings, text)
	}
}

func hasIdentity(disk wire.Disk) bool { return disk.WWN != "" || disk.SerialNumber != "" }

// mayBe compares a disk with a report's by the best that both have. A port or a kernel
// name, which is all that some disks have, may have passed to another.
func mayBe(disk hardware.Disk, reported wire.Disk) bool {
	switch {
	case reported.WWN != "" && disk.WWN != "":
		return strings.EqualFold(disk.WWN, reported.WWN)
	case hasIdentity(reported):
		return reported.SerialNumber != "" && strings.EqualFold(disk.Serial, reported.SerialNumber)
	case len(reported.StableNames) > 0:
		return slices.Contains(disk.StableNames(), reported.StableNames[0])
	}
	return disk.Name == path.Base(reported.Name)
}

func describe(disk wire.Disk) string { return cmp.Or(disk.ID(), disk.Name) }

func holding(disk hardware.Disk) string {
	switch {
	case !disk.Content.Readable:
		return "data that cannot be read"
	case disk.Content.Install != "":
		return fmt.Sprintf("another install (%s)", disk.Content)
	}
	return fmt.Sprintf("other data (%s)", disk.Content)
}

func notLocal(disk hardware.Disk) string {
	if disk.Shared() != "" {
		return "shared storage (" + disk.Shared() + ")"
	}
	return "removable or attached by USB"
}

func filter(disks []hardware.Disk, keep func(hardware.Disk) bool) []hardware.Disk {
	return slices.DeleteFunc(slices.Clone(disks), func(d hardware.Disk) bool { return !keep(d) })
}
