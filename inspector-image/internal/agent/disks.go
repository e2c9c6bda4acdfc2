package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/choice"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/content"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/deploy"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/truncate"
)

const (
	// diskReaders bounds the memory that thousands of paths to a SAN take.
	diskReaders = 16
	// peekTimeout is how long the start of the image is waited for, to learn its size.
	peekTimeout = time.Minute
	// mostListed bounds the disks that a failure tells of.
	mostListed = 32
	// maxCauseSize is how much of a report's TargetDiskError the manager keeps.
	maxCauseSize = 256
)

// readContents reads all disks within one time limit. One that fails or hangs stays unreadable.
func (a Agent) readContents(disks []hardware.Disk) {
	type result struct {
		index   int
		content content.Disk
		err     error
	}
	results, turns := make(chan result, len(disks)), make(chan struct{}, diskReaders)
	var awaited int
	for i, disk := range disks {
		if !disk.HasMedium() {
			continue
		}
		awaited++
		go func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			read := result{index: i}
			read.err = guard(func() (err error) {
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

// chooseDisk settles the disk for the rest of the run, and puts it in the report.
// obstacle is a reason to choose none.
func (r *run) chooseDisk(ctx context.Context, report *wire.Report, disks []hardware.Disk, obstacle error) {
	r.bootMode = report.BootModeDetected
	r.server = choice.Server{Params: r.Params, Disks: disks, BIOS: r.bootMode == hardware.BIOS}
	report.Features = []string{wire.FeatureDiskChoice}
	list := r.server.List()
	for _, line := range list {
		r.Logf("found %s", line)
	}
	candidates, err := r.server.Candidates()
	if err = cmp.Or(obstacle, err); err != nil {
		cause := err.Error()
		report.TargetDiskError = truncate.End(cause, maxCauseSize, "")
		r.noDisk = errors.New(strings.Join(slices.Insert(list[:min(len(list), mostListed)], 0, cause), "; "))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(cmp.Or(r.Params.Timeout, peekTimeout), peekTimeout))
	defer cancel()
	if r.target, err = deploy.FirstThatFits(ctx, r.Params, candidates, r.Logf); err != nil {
		r.Logf("warning: the image's size is not known: %v", err)
	}
	r.Logf("the OS will go to %s", r.target)
	report.TargetDisk, report.BIOSDrive = r.target.Name, r.server.BIOSDrive(r.target)
}
