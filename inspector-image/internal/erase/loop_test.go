//go:build e2e

package erase

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/loop"
)

// onLoopDevice returns what the inspector would learn of a block device that is made of file.
func onLoopDevice(t testing.TB, file *os.File, sectorSize int64) hardware.Disk {
	t.Helper()
	device, err := loop.Attach(file, loop.Options{SectorSize: sectorSize})
	require.NoError(t, err, "this test needs root")
	t.Cleanup(func() { require.NoError(t, device.Close()) })
	disks := hardware.Host("/").Disks()
	i := slices.IndexFunc(disks, func(d hardware.Disk) bool { return d.Path == device.Name() })
	require.GreaterOrEqual(t, i, 0)
	return disks[i]
}

func TestEraserOnALoopDevice(t *testing.T) {
	for _, sector := range []int64{512, 4096} {
		for method, left := range map[string][]int{
			"zeroing by the device": nil, "writing zeroes": nil, "zeroing tables and signatures": {8, 9, 18, 19, 20, 29, 30, 31},
		} {
			t.Run(fmt.Sprint(method, " on ", sector), func(t *testing.T) {
				file := disktest.File(t, bytes.Repeat([]byte("old data"), 40*mib/8))
				disk := onLoopDevice(t, file, sector)
				disktest.Pipe(t, []byte("label: dos\n9MiB,22MiB,E\n10MiB,19MiB"), "sfdisk", "--no-reread", "--no-tell-kernel", disk.Path)
				disk.WritesZeroes = disk.WritesZeroes && method == "zeroing by the device"
				var console strings.Builder
				runner := testRunner(t)
				runner.Logf = func(format string, args ...any) { fmt.Fprintf(&console, format+"\n", args...) }

				require.NoError(t, runner.Run(t.Context(), Plan{Disks: []hardware.Disk{disk}, MetadataOnly: left != nil}))
				assert.Equal(t, fmt.Sprintf("erasing %s: %s\n%s is erased\n", disk, method, disk.Name), console.String())
				assert.Equal(t, left, dataIn(disktest.Content(t, file.Name())))
			})
		}
	}
}

func TestEraserReadsPastThePageCache(t *testing.T) {
	file := disktest.File(t, make([]byte, mib))
	disk := onLoopDevice(t, file, 512)
	device, err := open(disk)
	require.NoError(t, err)
	defer device.Close()
	require.Empty(t, dataIn(disktest.Content(t, disk.Path))) // This fills the cache.
	_, err = file.WriteAt([]byte("data"), 8192)
	require.NoError(t, err)
	assert.ErrorContains(t, eraser{device: device}.checkZero(span{0, mib}), "still has data")
}

func TestEraserTakesOnlyTheDiskThatWasProbed(t *testing.T) {
	file := disktest.File(t, bytes.Repeat([]byte{1}, mib))
	swapped := onLoopDevice(t, disktest.File(t, make([]byte, mib)), 512)
	swapped.Path = onLoopDevice(t, file, 512).Path
	require.ErrorIs(t, testRunner(t).Run(t.Context(), Plan{Disks: []hardware.Disk{swapped}}), hardware.ErrReplaced)
	assert.NotContains(t, disktest.Content(t, file.Name()), byte(0))
}

// BenchmarkZeroFill erases a loop device of 1 GiB by writing zeroes, by turns with dd
// through the page cache and past it. All sync, and dd's figure is the better of its two.
func BenchmarkZeroFill(b *testing.B) {
	const size = 1 << 30
	file := disktest.File(b, nil)
	require.NoError(b, file.Truncate(size))
	disk := onLoopDevice(b, file, 512)
	disk.WritesZeroes = false
	dd := func(flags ...string) {
		disktest.Run(b, append([]string{"dd", "if=/dev/zero", "of=" + disk.Path, "bs=4M", fmt.Sprint("count=", size>>22), "conv=fsync"}, flags...)...)
	}
	timed := func(total *time.Duration, fill func()) {
		began := time.Now()
		fill()
		*total += time.Since(began)
	}
	dd() // The first to write would pay for the file's blocks.

	var ours, cached, direct time.Duration
	for b.Loop() {
		runner := testRunner(b)
		runner.Logf = func(string, ...any) {}
		timed(&ours, func() { require.NoError(b, runner.Run(b.Context(), Plan{Disks: []hardware.Disk{disk}})) })
		timed(&cached, func() { dd() })
		timed(&direct, func() { dd("oflag=direct") })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Seconds()/float64(b.N), "eraser-s")
	b.ReportMetric(min(cached, direct).Seconds()/float64(b.N), "dd-s")
	b.ReportMetric(min(cached, direct).Seconds()/ours.Seconds(), "speed/dd")
}
