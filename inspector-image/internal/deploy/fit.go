package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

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
			if _, err := planFor(im, chosen); !errors.Is(err, partition.ErrNoRoom) && !errors.Is(err, errTooLarge) {
				return nil
			}
			logf("skipping %s, which is too small for the image", chosen)
		}
		chosen = largest
		return nil
	})
	return chosen, err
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
