package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskselect"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
	"github.com/beskar7-lab/beskar7/internal/ignition"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
)

// errDownloadAgain means that a probe has read past the start of the image, which must be
// downloaded again.
var errDownloadAgain = errors.New("the image has been read ahead")

// check looks for one reason to refuse an image.
type check struct {
	run func(image io.ReaderAt, plan partition.Plan) error
	// likely is set if a failure is likely enough to be worth a second download.
	likely bool
}

func (j *Job) checks(im *image, plan partition.Plan) []check {
	// Only Kairos can do without a free entry.
	_, tableErr := partition.AddFAT(im.head, j.Disk.Geometry(), cidata.LabelOf(j.Params.DataSource), cidata.Size)
	otherVolumes := slices.ContainsFunc(j.Foreign, func(disk hardware.Disk) bool { return len(disk.Content.Volumes) > 0 })
	return []check{
		{j.checkSectors, true},
		{j.checkLoader, true},
		{j.checkPartitionIDs, true},
		{func(image io.ReaderAt, plan partition.Plan) error { return j.checkVolumes(image, plan, tableErr) }, otherVolumes || tableErr != nil || j.networkNeedsConfigDrive()},
		// An MBR for 512-byte sectors, read in larger ones, reaches beyond the image.
		{j.checkLength, plan.MBR && j.Disk.SectorSize != smallSector && im.minSize < plan.Used},
	}
}

// preflight runs the checks before the disk is touched, as far as the image can be read
// ahead. Most need only its start. All run again on what was written.
func (j *Job) preflight(im *image, plan partition.Plan) error {
	if im.whole != nil {
		for _, check := range j.checks(im, plan) {
			if err := check.run(im.whole, plan); err != nil {
				return err
			}
		}
		return nil
	}
	ahead := &probe{image: im, kept: [][]byte{im.head}, capacity: cmp.Or(j.probeChunks, defaultProbeChunks)}
	for checks := j.checks(im, plan); j.checksPassed < len(checks); j.checksPassed++ {
		next, fromStart := checks[j.checksPassed], ahead.first == 0
		ahead.keepStart, ahead.missed = !next.likely, false
		err := next.run(ahead, plan)
		switch {
		case ahead.end != nil && !errors.Is(ahead.end, io.EOF):
			return ahead.end
		case ahead.missed && next.likely && !fromStart:
			return errDownloadAgain
		case err != nil && !ahead.missed:
			return err
		}
	}
	if !ahead.putBack() {
		return errDownloadAgain
	}
	return nil
}

func (j *Job) checkLoader(image io.ReaderAt, plan partition.Plan) error {
	switch {
	case j.BootMode == hardware.BIOS && !plan.HasBootCode():
		return errors.New("the image cannot boot: it has no boot code for a BIOS; use one that boots by BIOS, or boot the server by UEFI")
	case j.BootMode == hardware.UEFI:
		loader, err := uefi.FindLoader(image, plan.Table)
		if err == nil && j.SecureBoot {
			err = loader.CheckSigned(image)
		}
		if err != nil {
			return fmt.Errorf("the image cannot boot: %w", err)
		}
	}
	return nil
}

func (j *Job) checkPartitionIDs(_ io.ReaderAt, plan partition.Plan) error {
	for _, other := range j.Foreign {
		for _, id := range other.Content.PartitionIDs {
			if slices.Contains(plan.IDs, id) {
				return collision(other, "PARTUUID", id)
			}
		}
	}
	return nil
}

// checkOtherDrives looks for a config drive on another disk. It is harmless beside a cidata
// volume, which cloud-init prefers.
func (j *Job) checkOtherDrives() error {
	for _, other := range j.Foreign {
		if j.Params.DataSource == wire.ConfigDrive && slices.ContainsFunc(other.Content.Volumes, diskscan.Volume.IsConfigDrive) {
			return wire.CauseHost.Wrap(diskselect.Collision(other, "has a config-2 volume, from which the new OS could take its user-data"))
		}
	}
	return nil
}

// checkVolumes checks the image's volumes. tableErr is why no cidata partition can be
// added, if so; it is returned only if the image needs one.
func (j *Job) checkVolumes(image io.ReaderAt, plan partition.Plan, tableErr error) error {
	var isKairos bool
	var rival string
	for volume, err := range volumes(image, plan) {
		if err == nil {
			err = j.checkNames(volume)
		}
		if err != nil {
			return err
		}
		isKairos = isKairos || volume.IsOEM()
		if volume.IsCIData() || j.Params.DataSource == wire.ConfigDrive && volume.IsConfigDrive() {
			rival = volume.Label
		}
	}
	switch {
	case isKairos && ignition.Version(j.UserData) != "":
		return wire.CauseBootstrapData.Wrap(errors.New("the bootstrap data are for Ignition, which a Kairos image would ignore; use the format cloud-config"))
	case isKairos:
	case j.networkNeedsConfigDrive():
		return wire.CauseConfiguration.Wrap(errors.New("the network data are OpenStack's network_data.json, which NoCloud does not read; " +
			"set the machine's dataSource to ConfigDrive, or give them as network-config"))
	case tableErr != nil:
		return unsuitable(j.Disk, tableErr)
	case rival != "":
		return fmt.Errorf("the image cannot be used: it has a %s volume of its own, which would hide the bootstrap data; remove that volume", rival)
	}
	return nil
}

func (j *Job) networkNeedsConfigDrive() bool {
	return j.Params.DataSource == wire.NoCloud && netconfig.IsOpenStack(j.NetworkConfig)
}

// volumes yields the volume in each partition. The image may end before its partitions do.
func volumes(image io.ReaderAt, plan partition.Plan) iter.Seq2[diskscan.Volume, error] {
	return func(yield func(diskscan.Volume, error) bool) {
		for extent, err := range plan.Partitions(image) {
			var volume diskscan.Volume
			if err == nil {
				volume, err = diskscan.VolumeAt(image, extent)
			}
			if errors.Is(err, io.EOF) || !yield(volume, err) {
				return
			}
		}
	}
}

// findOEM returns the partition from which a Kairos image takes its configuration.
func findOEM(image io.ReaderAt, plan partition.Plan) (oem partition.Extent, found bool, err error) {
	for volume, err := range volumes(image, plan) {
		if err != nil || volume.IsOEM() {
			return volume.Extent, err == nil, err
		}
	}
	return oem, false, nil
}

// checkNames looks for a volume that the new OS could mount in place of its own.
func (j *Job) checkNames(own diskscan.Volume) error {
	for _, other := range j.Foreign {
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
	return wire.CauseHost.Wrap(diskselect.Collision(other, fmt.Sprintf("has the %s %q, as the image does", kind, name)))
}

// written reads an image whose head is still in memory, and whose rest is on the disk.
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

var errTooLarge = errors.New("the image is larger")

// FirstThatFits reads the start of the image, and returns the first disk that is not known
// to be too small, or else the largest. After an error it returns the first disk, and
// leaves it to the deploy to report the cause.
func FirstThatFits(ctx context.Context, params wire.Params, disks []hardware.Disk, logf func(string, ...any)) (hardware.Disk, error) {
	largest := slices.MaxFunc(disks, func(a, b hardware.Disk) int { return cmp.Compare(a.Size, b.Size) })
	if disks[0].Size == largest.Size {
		return disks[0], nil
	}
	job, chosen := Job{Params: params, Logf: logf}, disks[0]
	err := job.withImage(ctx, math.MaxInt64, func(im *image) error {
		for _, chosen = range disks {
			if err := checkFit(im, chosen); !errors.Is(err, partition.ErrNoRoom) && !errors.Is(err, errTooLarge) {
				return nil
			}
			logf("skipping %s, which is too small for the image", chosen)
		}
		chosen = largest
		return nil
	})
	return chosen, err
}

func checkFit(im *image, disk hardware.Disk) error {
	if im.qcow2 != nil {
		return checkVirtualSize(im, disk)
	}
	_, err := planFor(im, disk)
	return err
}

// planFor returns the plan for the image's own partitions. It refuses an image
// that could not work on the disk.
func planFor(im *image, disk hardware.Disk) (partition.Plan, error) {
	plan, err := partition.Reserve(im.head, disk.Geometry(), cidata.Size)
	switch {
	case errors.Is(err, partition.ErrNoTable):
		err = fmt.Errorf("the image cannot be used: %w; %s", err, formatAdvice)
	case err != nil:
		err = unsuitable(disk, err)
	case im.minSize > plan.Start:
		err = tooLarge(disk, plan.Start)
	}
	return plan, err
}

func unsuitable(disk hardware.Disk, why error) error {
	return fmt.Errorf("the image does not suit %s: %w; use another image or targetDisk", disk, why)
}

func tooLarge(disk hardware.Disk, room int64) error {
	return fmt.Errorf("%w than the %d MiB that %s has room for; use another image or targetDisk", errTooLarge, room>>20, disk)
}
