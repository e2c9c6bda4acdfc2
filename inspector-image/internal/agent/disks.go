package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/deploy"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskselect"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/truncate"
)

const (
	// diskReaders limits concurrent reads, and so the memory used on a SAN with thousands of paths.
	diskReaders = 16
	// imageSizeTimeout limits the wait for the start of the image, which gives its size.
	imageSizeTimeout = time.Minute
	// maxListed limits the disks that a failure message lists.
	maxListed = 32
	// maxCauseSize is how much of a report's TargetDiskError the manager keeps.
	maxCauseSize = 256
)

// readContents reads all disks within one time limit. One that fails or hangs stays unreadable.
func (a Agent) readContents(disks []hardware.Disk) {
	type result struct {
		index   int
		content diskscan.Contents
		err     error
	}
	results, slots := make(chan result, len(disks)), make(chan struct{}, diskReaders)
	var awaited int
	for i, disk := range disks {
		if !disk.HasMedium() {
			continue
		}
		awaited++
		go func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			read := result{index: i}
			read.err = catchPanic(func() (err error) {
				read.content, err = a.Host.Content(disk)
				return err
			})
			results <- read
		}()
	}
	for deadline := time.After(probeTimeout); awaited > 0; awaited-- {
		select {
		case read := <-results:
			if disks[read.index].Content = read.content; read.err != nil {
				a.Logf("warning: cannot read %s: %v", disks[read.index].Name, read.err)
			}
		case <-deadline:
			a.Logf("warning: %d of the disks gave no answer within %s", awaited, probeTimeout)
			return
		}
	}
}

// chooseDisk selects the target disk and puts it in the report. If earlierErr is set, it
// selects none and reports that error.
func (r *run) chooseDisk(ctx context.Context, report *wire.Report, disks []hardware.Disk, earlierErr error) {
	r.bootMode = report.BootModeDetected
	r.server = diskselect.Server{Params: r.Params, Disks: disks, BIOS: r.bootMode == hardware.BIOS}
	list := r.server.List()
	for _, line := range list {
		r.Logf("found %s", line)
	}
	candidates, err := r.server.Candidates()
	if err = cmp.Or(earlierErr, err); err != nil {
		report.TargetDiskError = truncate.End(err.Error(), maxCauseSize, "")
		r.noDisk = err
		for _, line := range list[:min(len(list), maxListed)] {
			r.noDisk = fmt.Errorf("%w; %s", r.noDisk, line)
		}
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(cmp.Or(r.Params.Timeout, imageSizeTimeout), imageSizeTimeout))
	defer cancel()
	if r.target, err = deploy.FirstThatFits(ctx, r.Params, candidates, r.Logf); err != nil {
		r.Logf("warning: the image's size is not known: %v", err)
	}
	r.Logf("the OS will go to %s", r.target)
	report.TargetDisk, report.BIOSDrive = r.target.Name, r.server.BIOSDrive(r.target)
	report.InstallID = rand.Text()
}
