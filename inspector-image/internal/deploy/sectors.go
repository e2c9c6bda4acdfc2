package deploy

import (
	"errors"
	"fmt"
	"io"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

const smallSector, largeSector = 512, 4096

// checkSectors infers an MBR's sector size, which it does not record. With the right size,
// its first partition starts where a file system does.
func (j *Job) checkSectors(image io.ReaderAt, plan partition.Plan) error {
	if !plan.MBR {
		return nil
	}
	own, other := j.Disk.SectorSize, int64(smallSector)
	if own == smallSector {
		other = largeSector
	}
	evidence := map[int64]startEvidence{}
	for _, sector := range []int64{min(own, other), max(own, other)} { // A probe only reads forwards.
		first := plan.First()
		found, err := lookAtStart(image, partition.Extent{Start: first.Start / own * sector, Size: first.Size / own * sector})
		if err != nil || sector == own && found == knownVolume {
			return err
		}
		evidence[sector] = found
	}
	switch {
	case evidence[other] <= evidence[own]:
		return nil
	case evidence[other] == someData:
		// The first partition may be empty on purpose, and the data may belong to another.
		if fits, err := reaches(image, plan.Used/own*other); !fits {
			return err
		}
	}
	return j.wrongSectorSize()
}

// startEvidence is how much an offset looks like the start of a partition.
type startEvidence int

const (
	nothing startEvidence = iota
	someData
	knownVolume
)

func lookAtStart(image io.ReaderAt, extent partition.Extent) (startEvidence, error) {
	start := make([]byte, largeSector)
	if _, err := image.ReadAt(start, extent.Start); err != nil && !errors.Is(err, io.EOF) {
		return nothing, err
	}
	switch volume, err := diskscan.VolumeAt(image, extent); {
	case volume.Kind != "":
		return knownVolume, nil
	case diskscan.IsEmpty(start) || err != nil:
		return nothing, err
	}
	return someData, nil
}

// checkLength refuses an MBR whose partitions, in the disk's large sectors, end beyond the image.
func (j *Job) checkLength(image io.ReaderAt, plan partition.Plan) error {
	if !plan.MBR || j.Disk.SectorSize == smallSector {
		return nil
	}
	if fits, err := reaches(image, plan.Used); fits || err != nil {
		return err
	}
	return j.wrongSectorSize()
}

func reaches(image io.ReaderAt, size int64) (bool, error) {
	_, err := image.ReadAt(make([]byte, 1), size-1)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil, err
}

func (j *Job) wrongSectorSize() error {
	other := "smaller"
	if j.Disk.SectorSize == smallSector {
		other = "larger"
	}
	return unsuitable(j.Disk, fmt.Errorf("its MBR is made for %s sectors than the disk's %d-byte ones", other, j.Disk.SectorSize))
}
