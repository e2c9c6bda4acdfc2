// Package deploy writes an OS image and its bootstrap data to a disk.
//
// A bad write must never boot. So everything that the start of the image allows is checked
// before the disk is touched, the old partition tables are erased first, and the new ones
// are written last: after the digest has matched, the image has passed its checks and old
// installs on other disks are disabled.
//
// Four stages run concurrently: a fetcher downloads and, behind that, hashes; an image
// decompresses; and a target writes, leaving runs of zeroes to the disk if it can. A qcow2
// file is first read into memory whole.
package deploy

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/kairos"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/internal/imagedigest"
)

const progressInterval = 5 * time.Second

// Job is one deploy.
type Job struct {
	Params wire.Params
	// Disk is the one to write.
	Disk hardware.Disk
	// InstallID is left on the disk, from the first write on, for an erase to know it by.
	InstallID string
	// Old hold earlier installs of this host's, and are disabled. Foreign are all
	// other disks, which are only compared with the image.
	Old, Foreign []hardware.Disk
	// BootMode is hardware.BIOS or hardware.UEFI. The image must be able to boot so.
	BootMode string
	// SecureBoot says that the firmware starts only a signed loader.
	SecureBoot bool
	UserData   []byte
	// NetworkConfig is cloud-init's network-config for the OS. It may be empty.
	NetworkConfig []byte
	// Logf logs the progress, from several goroutines. It never receives a secret.
	Logf func(format string, args ...any)

	// Only tests set dial, punch, probeChunks and freeMemory, to replace their defaults.
	dial        dialFunc
	punch       punchFunc
	probeChunks int
	freeMemory  int64
	// checksPassed counts the preflight checks that are done, so a new download skips them.
	checksPassed int
}

// Run writes the disk. Its error is worded for a provision-failed call, and is the
// image's fault unless it has been given another cause.
func (j Job) Run(ctx context.Context) error {
	if _, err := imagedigest.Like(j.Params.TargetDigest); err != nil {
		return wire.CauseConfiguration.Wrap(err)
	}
	if j.punch == nil {
		j.punch = punchHole
	}
	var err error
	if j.Params.DataSource, err = cidata.SourceFor(j.Params.DataSource, j.UserData); err != nil {
		return wire.CauseConfiguration.Wrap(err)
	}
	if err := j.checkOtherDrives(); err != nil {
		return err
	}
	volume, err := cidata.Volume(j.Params, j.UserData, j.NetworkConfig, j.Disk.SectorSize)
	if err != nil {
		return wire.CauseHost.Wrap(err)
	}
	defer clear(volume)
	write := func(im *image) error {
		if im.qcow2 != nil {
			release, err := j.loadQCOW2(ctx, im)
			if err != nil {
				return err
			}
			defer release()
		}
		return j.write(im, volume)
	}
	// Each check asks for at most one more download.
	for {
		if err := j.withImage(ctx, j.Disk.Size, write); !errors.Is(err, errDownloadAgain) {
			return wire.CauseImage.Wrap(err)
		}
		j.Logf("the image has been read ahead; asking for it again")
	}
}

// withImage downloads at most limit bytes for use, and calls it again whenever the download
// restarts. The retry policy limits the restarts.
func (j *Job) withImage(ctx context.Context, limit int64, use func(*image) error) error {
	source, err := newSource(j.Params.Target, j.dial, j.Logf)
	if err != nil {
		return err
	}
	download := &download{source: source, retry: newRetryPolicy(), logf: j.Logf}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		served := startFetcher(ctx, download, j.Params.TargetDigest, limit)
		im, err := openImage(served)
		if err == nil {
			err = use(im)
		}
		if !errors.Is(err, errRestarted) {
			cancel()
			_ = served.drain() // Wait for the fetcher to stop.
			download.closeBody()
			return err
		}
	}
}

// write starts at the first byte of the image. It reuses nothing from an earlier attempt,
// because the file may have changed.
func (j *Job) write(im *image, volume []byte) error {
	disk, started := j.Disk, time.Now()
	plan, err := planFor(im, disk)
	if err != nil {
		return err
	}
	if err := j.preflight(im, plan); err != nil {
		return err
	}

	j.Logf("writing the image to %s", disk)
	to, err := openTarget(disk)
	if err != nil {
		return wire.CauseHost.Wrap(err)
	}
	defer to.close()
	if err := to.wipeEnds(disk, diskscan.InstallName(j.InstallID, j.Params.ProviderID)); err != nil {
		return err
	}
	to.offloadZeroes(j.punch, j.Logf)
	size, err := j.stream(im, to, plan.Start, started)
	if err != nil {
		return err
	}
	if size < plan.Used {
		j.Logf("warning: the image ends %d bytes before its last partition does", plan.Used-size)
	}
	for _, check := range j.checks(im, plan) {
		if err := check.run(written{im.head, io.NewSectionReader(to, 0, size)}, plan); err != nil {
			return err
		}
	}
	j.Logf("writing the bootstrap data and the partition table")
	return j.finish(to, im.head, size, plan, volume)
}

// finish adds the bootstrap data to a written image of the given size, and makes the disk bootable.
func (j *Job) finish(to *target, head []byte, size int64, plan partition.Plan, volume []byte) error {
	_, data := plan.SplitHead()
	if err := to.commit(data); err != nil {
		return err
	}
	// Search only the image: the rest of the disk may still hold an old COS_OEM.
	oem, isKairos, err := findOEM(io.NewSectionReader(to, 0, size), plan)
	switch {
	case err != nil:
		return diskError(err)
	case isKairos:
		j.Logf("this is a Kairos image, so the data go to %s", kairos.Label)
		clear(volume) // Writing it then erases an earlier deploy's cidata.
		err = kairos.Inject(to.File, oem, j.Params.ProviderID, j.InstallID, j.UserData, j.NetworkConfig)
	default:
		cidata.SetInstallID(volume, j.InstallID)
		cidata.SetFingerprints(volume, fingerprints(io.NewSectionReader(to, 0, size), plan))
		if plan, err = partition.AddFAT(head, j.Disk.Geometry(), cidata.LabelOf(j.Params.DataSource), cidata.Size); err != nil {
			err = unsuitable(j.Disk, err)
		}
	}
	if err != nil {
		return err
	}
	if err := j.disableOld(); err != nil {
		return wire.CauseHost.Wrap(err)
	}
	// Firmware can boot from a backup table alone, so the data must precede it too.
	if err := to.commit(partition.Write{Offset: plan.Start, Data: volume}); err != nil {
		return err
	}
	table, _ := plan.SplitHead()
	first := min(j.Disk.SectorSize, int64(len(table.Data)))
	if err := to.commit(append(plan.Backup, partition.Write{Offset: first, Data: table.Data[first:]})...); err != nil {
		return err
	}
	// This replaces the mark, so the table that leads to the install's ID must be whole by now.
	return to.commit(partition.Write{Data: table.Data[:first]})
}

// stream writes the image that follows its head, up to limit. If it succeeds,
// the digest has matched.
func (j *Job) stream(im *image, to *target, limit int64, lastLog time.Time) (size int64, err error) {
	offset := int64(len(im.head))
	for {
		c, err := im.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
		if offset+int64(len(c.data)) > limit {
			return 0, tooLarge(j.Disk, limit)
		}
		if err := to.queue(c, offset); err != nil {
			return 0, err
		}
		offset += int64(len(c.data))
		if time.Since(lastLog) >= progressInterval {
			j.Logf("%s written", im.progress(offset))
			lastLog = time.Now()
		}
	}
	if err := to.wait(); err != nil {
		return 0, err
	}
	j.Logf("%s written, and the digest matches", im.progress(offset))
	return offset, nil
}
