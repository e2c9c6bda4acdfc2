package erase

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

const mib = disktest.MiB

var errCut = errors.New("the power is cut")

// memoryDisk is a disk whose power is cut at a chosen write or sync.
type memoryDisk struct {
	data []byte
	// left counts down to the cut. A write that it hits reaches only its last sectors.
	left int
	// unsynced is the first sector as it was before a write that is still in the disk's cache.
	unsynced []byte
}

func newMemoryDisk(data []byte) *memoryDisk { return &memoryDisk{data: data, left: math.MaxInt} }

func (d *memoryDisk) ReadAt(p []byte, at int64) (int, error) {
	return bytes.NewReader(d.data).ReadAt(p, at)
}

func (d *memoryDisk) WriteAt(p []byte, at int64) (int, error) {
	switch d.left--; {
	case d.left == -1:
		kept := (len(p)/512 + 1) / 2 * 512
		copy(d.data[at+int64(kept):], p[kept:])
		copy(d.data, d.unsynced)
		fallthrough
	case d.left < 0:
		return 0, errCut
	case at == 0:
		d.unsynced = slices.Clone(d.data[:512])
	}
	return copy(d.data[at:], p), nil
}

func (d *memoryDisk) Sync() error {
	if d.left--; d.left < 0 {
		return errCut
	}
	d.unsynced = nil
	return nil
}

func (d *memoryDisk) writeZeroes(offset, size int64) error {
	_, err := d.WriteAt(zeroes()[:size], offset)
	return err
}

func (d *memoryDisk) plain() method { return zeroing("writing zeroes", writeSize, d.writeZeroes) }

// format is a drive's, which then reads as fill.
func (d *memoryDisk) format(fill byte) method {
	return formatting("a format", func() error {
		if d.left--; d.left < 0 {
			return errCut
		}
		copy(d.data, bytes.Repeat([]byte{fill}, len(d.data)))
		return nil
	})
}

// eraser fails the test unless an order for install "1" takes the disk as it is.
func (d *memoryDisk) eraser(t *testing.T, progress *Progress) eraser {
	t.Helper()
	disk := hardware.Disk{Name: "sda", Serial: "A", Size: int64(len(d.data)), SectorSize: 512}
	var err error
	disk.Content, err = diskscan.Read(d, disk.Geometry())
	require.NoError(t, err)
	order := wire.EraseOrder{Scope: wire.ScopeInstalls, Installs: []wire.Install{{ID: "1", Disk: &wire.Disk{SerialNumber: "A"}}}}
	_, err = Order{EraseOrder: order}.Plan([]hardware.Disk{disk})
	require.NoError(t, err)
	return eraser{device: d, disk: disk, install: disk.Content.Install, meter: progress.add(disk.Name), logf: t.Logf}
}

// installed returns a disk of 48 MiB that is full of data, and holds install "1". It has
// a partition from 10 to 29 MiB, and the bootstrap data from 30 to 38.
func installed(t *testing.T, label string) []byte {
	t.Helper()
	script := []string{"label: " + label, "10MiB,19MiB", "30MiB,8MiB"}
	if label == "dos" {
		script = slices.Insert(script, 1, "9MiB,30MiB,E")
	}
	disk := disktest.After(t, bytes.Repeat([]byte("old data"), 48*mib/8), strings.Join(script, "\n"), "sfdisk", "--no-reread", "--no-tell-kernel")
	volume, err := cidata.Volume(wire.Params{ProviderID: "b7://ns/h"}, []byte("secret"), nil, 512)
	require.NoError(t, err)
	cidata.SetInstallID(volume, "1")
	copy(disk[30*mib:], volume)
	return disk
}

// dataIn lists the mebibytes that are not all zeroes.
func dataIn(disk []byte) (list []int) {
	for i := 0; i < len(disk); i += mib {
		if bytes.Count(disk[i:i+mib], []byte{0}) < mib {
			list = append(list, i/mib)
		}
	}
	return list
}

func TestAnEraseCanBeCutAtEveryWrite(t *testing.T) {
	t.Parallel()
	metadata := func(e eraser, _ *memoryDisk) error { return e.eraseMetadata(t.Context()) }
	between := []int{8, 9, 18, 19, 20, 29, 38, 39}
	for name, c := range map[string]struct {
		label string
		erase func(eraser, *memoryDisk) error
		left  []int
	}{
		"zeroes": {"gpt", func(e eraser, d *memoryDisk) error { return e.eraseAll(t.Context(), []method{d.plain()}) }, nil},
		"a format": {"gpt", func(e eraser, d *memoryDisk) error {
			return e.eraseAll(t.Context(), []method{d.format(0), d.plain()})
		}, nil},
		"the metadata of a GPT":              {"gpt", metadata, between},
		"the metadata of logical partitions": {"dos", metadata, between},
	} {
		t.Run(name, func(t *testing.T) {
			original := installed(t, c.label)
			data := make([]byte, len(original))
			for cut, err := 0, errCut; err != nil; cut++ {
				copy(data, original)
				d := &memoryDisk{data: data, left: cut}
				var progress Progress
				if err = c.erase(d.eraser(t, &progress), d); err != nil {
					require.ErrorIs(t, err, errCut)
					d = newMemoryDisk(data)
					next := d.eraser(t, &progress)
					if !slices.Equal(c.left, dataIn(data)) {
						require.Equal(t, "1", next.install, "the mark is lost by cut %d", cut)
					}
					require.NoError(t, c.erase(next, d))
				} else {
					assert.Greater(t, cut, 6)
					assert.Equal(t, progress.Now().Total, progress.Now().Done)
				}
				require.Equal(t, c.left, dataIn(data), "after cut %d", cut)
			}
		})
	}
}

func TestAMethodThatFailsOrLiesIsFollowedByTheNext(t *testing.T) {
	original := installed(t, "gpt")
	for want, first := range map[string]func(*memoryDisk) method{
		"at 32 MiB: no": func(d *memoryDisk) method {
			return zeroing("offload", writeSize, func(offset, size int64) error {
				if offset >= 32*mib {
					return errors.New("no")
				}
				return d.writeZeroes(offset, size)
			})
		},
		"still has data at 1": func(d *memoryDisk) method {
			return zeroing("offload", 2*mib, func(offset, size int64) error {
				if offset == 12*mib {
					return nil
				}
				return d.writeZeroes(offset, size)
			})
		},
		"can still be read": func(*memoryDisk) method { return formatting("a format", func() error { return nil }) },
	} {
		d := newMemoryDisk(slices.Clone(original))
		var progress Progress
		e := d.eraser(t, &progress)
		require.ErrorContains(t, e.eraseAll(t.Context(), []method{first(d)}), want)
		failedAt := progress.Now().Done

		require.NoError(t, e.eraseAll(t.Context(), []method{first(d), d.plain()}))
		assert.Empty(t, dataIn(d.data))
		assert.GreaterOrEqual(t, progress.Now().Done, failedAt+48*mib, "progress that falls would time out")
	}
}

func TestACryptoEraseLeavesABlankDisk(t *testing.T) {
	d := newMemoryDisk(installed(t, "gpt"))
	e := d.eraser(t, new(Progress))
	require.NoError(t, e.eraseAll(t.Context(), []method{d.format('?')}))
	content, err := diskscan.Read(d, e.disk.Geometry())
	require.NoError(t, err)
	assert.Equal(t, "blank", content.String())
}

func TestOnlyADiskThatHangsTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress Progress
		m, freed := progress.add("sda"), make(chan struct{})
		defer close(freed)
		started := time.Now()
		err := watch(t.Context(), m, func(context.Context) error {
			for range 10 {
				time.Sleep(stallTimeout - time.Second)
				m.advance(1)
			}
			<-freed
			return nil
		})
		require.ErrorContains(t, err, "no progress for 15m")
		assert.Equal(t, 11*stallTimeout-10*time.Second, time.Since(started))
		assert.EqualValues(t, 10, progress.Now().Done)
	})
}

func testRunner(t testing.TB) Runner {
	return Runner{Progress: new(Progress), Logf: t.Logf, Guard: func(step func() error) error { return step() }}
}

func TestADiskThatFailsIsNamedAndDoesNotStopTheOthers(t *testing.T) {
	// A file refuses the requests of both quicker methods.
	sound := hardware.Disk{
		Name: "nvme0n1", Type: "NVMe", WritesZeroes: true, Size: 2 * mib, SectorSize: 512,
		Path: disktest.File(t, bytes.Repeat([]byte{1}, 2*mib)).Name(),
	}
	err := testRunner(t).Run(t.Context(), Plan{Disks: []hardware.Disk{{Name: "sda", Path: t.TempDir()}, sound}})
	require.ErrorContains(t, err, "cannot erase sda")
	assert.NotContains(t, err.Error(), sound.Name)
	assert.Empty(t, dataIn(disktest.Content(t, sound.Path)))
}
