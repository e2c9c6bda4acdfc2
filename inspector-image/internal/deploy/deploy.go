// Package deploy writes an OS image and its cidata partition to a disk.
//
// A bad write must never boot. So whatever can be judged from the start of the
// image is judged before the disk is touched; the old partition tables go first;
// and the new ones come last, once the digest has matched.
package deploy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

const (
	// chunk is how much is held in memory at once. The first chunk is the head,
	// which holds the partition table.
	chunk = partition.Alignment

	progressInterval = 5 * time.Second
)

var digestForm = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

// Job is one deploy.
type Job struct {
	Params   wire.Params
	Disk     hardware.Disk
	UserData []byte
	// Logf is told the progress. It never gets a secret.
	Logf func(format string, args ...any)
}

// Run writes the disk. Its error suits the reason of a provision-failed call.
func (j Job) Run(ctx context.Context) error {
	return j.run(ctx, (&net.Dialer{Timeout: connectTimeout}).DialContext)
}

func (j Job) run(ctx context.Context, dial dialFunc) error {
	if !digestForm.MatchString(j.Params.TargetDigest) {
		return errors.New(`beskar7.target-digest must be "sha256:" and 64 hex digits`)
	}
	volume, err := cidata.Volume(j.Params, j.UserData, j.Disk.SectorSize)
	if err != nil {
		return err
	}
	defer clear(volume)
	source, err := newSource(j.Params.Target, dial, j.Logf)
	if err != nil {
		return err
	}
	image := newDownload(source, j.Logf)
	defer image.hangUp()
	for {
		// The download bounds its restarts.
		if err := j.write(ctx, image, volume); !errors.Is(err, errRestarted) {
			return err
		}
	}
}

// write takes the image from its first byte. It keeps nothing of an earlier try,
// which may have been of another file.
func (j Job) write(ctx context.Context, image *download, volume []byte) error {
	head, err := image.fill(ctx, make([]byte, chunk))
	if err != nil {
		return err
	}
	plan, err := j.plan(head, image.size)
	if err != nil {
		return err
	}

	// The kernel refuses O_EXCL for a disk that is mounted or otherwise claimed.
	file, err := os.OpenFile(j.Disk.Path, os.O_WRONLY|os.O_EXCL, 0)
	if err != nil {
		return diskError(err)
	}
	defer file.Close()
	blank := make([]byte, chunk)
	if err := commit(file, partition.Write{Data: blank}, partition.Write{Offset: j.Disk.Size - chunk, Data: blank}); err != nil {
		return err
	}
	if err := j.stream(ctx, file, image, head, plan.Start); err != nil {
		return err
	}
	j.Logf("writing the bootstrap data and the partition table")
	// Firmware can boot from a backup table alone, so the data must precede it too.
	if err := commit(file, partition.Write{Offset: plan.Start, Data: volume}); err != nil {
		return err
	}
	return commit(file, append(plan.Backup, partition.Write{Data: plan.Head})...)
}

// plan refuses an image that could not work on the disk.
func (j Job) plan(head []byte, size int64) (partition.Plan, error) {
	const remedy = "serve an uncompressed raw image of a whole disk"
	if name, found := otherFormat(head); found {
		return partition.Plan{}, fmt.Errorf("the image is %s; %s", name, remedy)
	}
	geometry := partition.Geometry{Size: j.Disk.Size, SectorSize: j.Disk.SectorSize}
	plan, err := partition.AddFAT(head, geometry, cidata.Label, cidata.Size)
	switch {
	case errors.Is(err, partition.ErrNoTable):
		return plan, fmt.Errorf("the image cannot be used: %w; %s", err, remedy)
	case err != nil:
		return plan, fmt.Errorf("the image does not suit %s: %w; use another image or targetDisk", j.Disk, err)
	case size > plan.Start:
		return plan, j.tooLarge(plan.Start)
	}
	return plan, nil
}

// stream writes the image that follows head, up to limit, and checks all of it
// against the digest.
func (j Job) stream(ctx context.Context, disk io.WriterAt, image *download, head []byte, limit int64) error {
	sum := sha256.New()
	sum.Write(head)
	offset, buffer, lastLog := int64(len(head)), make([]byte, chunk), time.Now()
	for {
		data, err := image.fill(ctx, buffer)
		if err != nil {
			return err
		}
		if len(data) == 0 {
			break
		}
		if offset+int64(len(data)) > limit {
			return j.tooLarge(limit)
		}
		sum.Write(data)
		if _, err := disk.WriteAt(data, offset); err != nil {
			return diskError(err)
		}
		offset += int64(len(data))
		if time.Since(lastLog) >= progressInterval {
			j.Logf("%s written", progress(offset, image.size))
			lastLog = time.Now()
		}
	}
	if got := "sha256:" + hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, j.Params.TargetDigest) {
		return fmt.Errorf("image digest mismatch: the %d bytes served have %s; correct the image or targetImageDigest", offset, got)
	}
	j.Logf("%s written, and the digest matches", progress(offset, image.size))
	return nil
}

func progress(done, total int64) string {
	if total <= 0 {
		return fmt.Sprintf("%d MiB", done>>20)
	}
	return fmt.Sprintf("%d MiB (%d%%)", done>>20, 100*done/total)
}

func (j Job) tooLarge(room int64) error {
	return fmt.Errorf("the image is larger than the %d MiB that %s has room for; use another image or targetDisk", room>>20, j.Disk)
}

// commit returns once these writes, and all before them, are on the disk.
func commit(disk *os.File, writes ...partition.Write) error {
	for _, write := range writes {
		if _, err := disk.WriteAt(write.Data, write.Offset); err != nil {
			return diskError(err)
		}
	}
	if err := disk.Sync(); err != nil {
		return diskError(err)
	}
	return nil
}

func diskError(err error) error {
	return fmt.Errorf("disk write failed: %w", err)
}
