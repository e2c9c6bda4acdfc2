package deploy

import (
	"cmp"
	"fmt"
	"io"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

// maxErased limits how much of an old bootstrap partition is erased. It is the size of Kairos's.
const maxErased = 64 << 20

// disableOld runs after the new image has been verified, and before it can boot.
func (j *Job) disableOld() error {
	for _, disk := range j.Old {
		j.Logf("disabling this host's old OS on %s", disk)
		if err := disable(disk, j.Params.ProviderID); err != nil {
			return fmt.Errorf("cannot disable the old OS on %s: %w; wipe or remove that disk", disk.Name, err)
		}
	}
	return nil
}

// disable leaves a disk blank: without a table, neither firmware nor an OS finds its partitions.
// Its mark still names the install, whose data a later erase may be owed for.
func disable(disk hardware.Disk, owner string) error {
	to, err := openTarget(disk)
	if err != nil {
		return err
	}
	defer to.close()
	// Scan it again: it may be another path to the disk that is being written.
	now, err := diskscan.Read(to, disk.Geometry())
	if now.Blank {
		return nil
	} else if err != nil || now.Owner != owner || len(now.Added) > 0 {
		// After an error, a partition may have gone unseen.
		return cmp.Or(err, fmt.Errorf("it now holds %s", now))
	}
	// Erase the table first. After a power cut, a disk with a table but no bootstrap data
	// would look like someone else's.
	if err := to.wipeEnds(disk, now.Install); err != nil {
		return err
	}
	size := min(now.Bootstrap.Size, maxErased, disk.Size-now.Bootstrap.Start)
	var erase []partition.Write
	zeros := make([]byte, chunkSize)
	for done := int64(0); done < size; done += chunkSize {
		erase = append(erase, partition.Write{Offset: now.Bootstrap.Start + done, Data: zeros[:min(chunkSize, size-done)]})
	}
	return to.commit(erase...)
}

// fingerprints identifies an image's partitions, so that a later run can recognise added
// ones. A partition that cannot be read is left out, and so is preserved.
func fingerprints(image io.ReaderAt, plan partition.Plan) (list []string) {
	for extent, err := range plan.Partitions(image) {
		if err == nil {
			list = append(list, plan.Fingerprint(extent))
		}
	}
	return list
}
