package deploy

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/choice"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/content"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

// errScouted says that the image must be asked for again, since it has been read ahead.
var errScouted = errors.New("the image has been read ahead")

// check looks for one reason to refuse an image.
type check struct {
	run func(image io.ReaderAt, plan partition.Plan) error
	// likely is set if the doubt is worth a second download.
	likely bool
}

func (d *deployment) checks(im *image, plan partition.Plan) []check {
	// Only Kairos can do without a free entry.
	_, full := partition.AddFAT(im.head, d.Disk.Geometry(), cidata.Label, cidata.Size)
	rivals := slices.ContainsFunc(d.Foreign, func(disk hardware.Disk) bool { return len(disk.Content.Volumes) > 0 })
	return []check{
		{d.checkSectors, true},
		{d.checkLoader, true},
		{d.checkPartitionIDs, true},
		{func(image io.ReaderAt, plan partition.Plan) error { return d.checkVolumes(image, plan, full) }, rivals || full != nil},
		// An MBR for 512-byte sectors, read in larger ones, reaches beyond the image.
		{d.checkLength, plan.MBR && d.Disk.SectorSize != smallSector && im.atLeast < plan.Used},
	}
}

// vet runs the checks before the disk is touched, as far as the image can be read
// ahead. Most find their answer at its start. All are run again on what was written.
func (d *deployment) vet(im *image, plan partition.Plan) error {
	ahead := newScout(im, d.scoutRoom)
	for checks := d.checks(im, plan); d.vetted < len(checks); d.vetted++ {
		next, fromStart := checks[d.vetted], ahead.first == 0
		ahead.near, ahead.missed = !next.likely, false
		err := next.run(ahead, plan)
		switch {
		case ahead.end != nil && !errors.Is(ahead.end, io.EOF):
			return ahead.end
		case ahead.missed && next.likely && !fromStart:
			return errScouted
		case err != nil && !ahead.missed:
			return err
		}
	}
	if !ahead.putBack() {
		return errScouted
	}
	return nil
}

func (d *deployment) checkLoader(image io.ReaderAt, plan partition.Plan) error {
	switch {
	case d.BootMode == hardware.BIOS && !plan.HasBootCode():
		return errors.New("the image cannot boot: it has no boot code for a BIOS; use one that boots by BIOS, or boot the server by UEFI")
	case d.BootMode == hardware.UEFI:
		if _, err := uefi.FindLoader(image, plan.Table); err != nil {
			return fmt.Errorf("the image cannot boot: %w", err)
		}
	}
	return nil
}

func (d *deployment) checkPartitionIDs(_ io.ReaderAt, plan partition.Plan) error {
	for _, other := range d.Foreign {
		for _, id := range other.Content.PartitionIDs {
			if slices.Contains(plan.IDs, id) {
				return collision(other, "PARTUUID", id)
			}
		}
	}
	return nil
}

// checkVolumes returns full, which is why no cidata can be added, if one is needed.
func (d *deployment) checkVolumes(image io.ReaderAt, plan partition.Plan, full error) error {
	var isKairos, hasCIData bool
	for extent, err := range plan.Partitions(image) {
		var volume content.Volume
		if err == nil {
			volume, err = content.At(image, extent)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = d.checkNames(volume)
		}
		if err != nil {
			return err
		}
		isKairos, hasCIData = isKairos || volume.IsOEM(), hasCIData || volume.IsCIData()
	}
	switch {
	case isKairos:
	case full != nil:
		return unsuited(d.Disk, full)
	case hasCIData:
		return fmt.Errorf("the image cannot be used: it has a %s volume of its own, which would hide the bootstrap data; remove that volume", cidata.Label)
	}
	return nil
}

// checkNames looks for a volume that the new OS could mount in place of its own.
func (d *deployment) checkNames(own content.Volume) error {
	for _, other := range d.Foreign {
		for _, volume := range other.Content.Volumes {
			switch {
			case own.UUID != "" && own.UUID == volume.UUID:
				return collision(other, "UUID", own.UUID)
			case own.Label != "" && own.Label == volume.Label:
				return collision(other, "label", own.Label)
			}
		}
	}
	return nil
}

func collision(other hardware.Disk, kind, name string) error {
	return choice.Collision(other, fmt.Sprintf("has the %s %q, as the image does", kind, name))
}

// written is an image that is on the disk but for its head.
type written struct {
	head []byte
	disk io.ReaderAt
}

func (w written) ReadAt(p []byte, at int64) (int, error) {
	n, err := w.disk.ReadAt(p, at)
	if at >= 0 && at < int64(len(w.head)) {
		copy(p[:n], w.head[at:])
	}
	return n, err
}
