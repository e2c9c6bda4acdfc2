//go:build e2e

package deploy

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/loop"
)

func TestWriterMakesADirtyDeviceTheImage(t *testing.T) {
	for i, name := range slices.Sorted(maps.Keys(formats)) {
		seed, sector := uint64(100+i), []int{512, 4096}[i%2]
		t.Run(fmt.Sprint(name, " on ", sector, " with seed ", seed), func(t *testing.T) {
			image := sparseImage(t, seed, sector)
			job := dirtyJob(t, formats[name](t, image))
			backing := onLoopDevice(t, &job, int64(sector))
			disktest.Content(t, job.Disk.Path) // The old data are now in the page cache too.
			deployOffloaded(t, job, backing, image)
			assertHolds(t, job.Disk.Path, image)
		})
	}
}

func TestWriterZeroesADeviceThatFailsTo(t *testing.T) {
	image := sparseImage(t, 3, 4096)
	for name, punch := range badDisks {
		t.Run(name, func(t *testing.T) {
			job := dirtyJob(t, image)
			job.punch = punch
			backing := onLoopDevice(t, &job, 4096)
			require.NoError(t, job.Run(t.Context()))
			assertHolds(t, backing, image)
		})
	}
	t.Run("as the kernel reports it", func(t *testing.T) {
		job, dir := dirtyJob(t, image), t.TempDir()
		// A ramfs has no holes, so a loop device on it cannot write zeroes by itself.
		require.NoError(t, unix.Mount("", dir, "ramfs", 0, ""))
		t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
		require.NoError(t, os.WriteFile(dir+"/disk", disktest.Content(t, job.Disk.Path), 0o600))
		job.Disk.Path = dir + "/disk"
		backing := onLoopDevice(t, &job, 4096)
		require.False(t, probed(t, job).WritesZeroes)
		require.NoError(t, job.Run(t.Context()))
		assertHolds(t, backing, image)
	})
}

// convert does what Ironic's agent does, less the checksum: it downloads to memory, and
// converts from there. Its arguments are the URL, a file, that file's format and the disk. Its
// verbs are for storing the download, and for more of qemu-img's options.
const convert = `curl --silent --fail --noproxy '*' "$1" %s "$2" && qemu-img convert -f "$3" -O host_device -t directsync -W %s "$2" "$4"`

// BenchmarkSparseImage writes 8 GiB, of which 1.5 are machine code, from a server on loopback
// to a new loop device, by turns with the writer and with qemu-img. That runs with -S 0 as in
// Ironic's agent, which writes every zero, and without, which leaves them to the device.
func BenchmarkSparseImage(b *testing.B) {
	const size, stride, piecesInStride = 8 * gib, 128 * mib, 3
	dir, raw := b.TempDir(), disktest.File(b, disktest.GPTImage(b, 512)[:mib])
	require.NoError(b, raw.Truncate(size))
	piece := disktest.Content(b, os.Args[0])[:8*mib] // It is larger than zstd's window.
	for at := int64(mib); at < size; at += stride {
		_, err := raw.WriteAt(slices.Repeat(piece, piecesInStride), at)
		require.NoError(b, err)
	}
	origin := serve(b, http.FileServer(http.Dir(dir)).ServeHTTP)
	memory, err := os.MkdirTemp("/dev/shm", "bench")
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, os.RemoveAll(memory)) })

	for _, c := range []struct {
		name, format, store string
		pack                []string
	}{
		{"qcow2", "qcow2", "--output", []string{"qemu-img", "convert", "-c", "-f", "raw", "-O", "qcow2", raw.Name()}},
		{"zstd", "raw", "| zstd --decompress --quiet --sparse -o", []string{"zstd", "--quiet", "-T0", raw.Name(), "-o"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			served, downloaded := filepath.Join(dir, c.name), filepath.Join(memory, c.name)
			disktest.Run(b, append(c.pack, served)...)
			url, sum := origin+"/"+c.name, strings.Fields(disktest.Run(b, "sha256sum", served))[0]
			seconds := map[string]float64{}
			timed := func(name string, command func(hardware.Disk) *exec.Cmd) {
				backing := disktest.File(b, nil)
				require.NoError(b, backing.Truncate(size+gib))
				device, err := loop.Attach(backing, loop.Options{})
				require.NoError(b, err, "this benchmark needs root")
				disktest.Run(b, "sync", "--file-system", dir)

				cmd, began := command(hardware.Disk{Name: "loop", Path: device.Name(), Size: size + gib, SectorSize: 512}), time.Now()
				out, err := cmd.CombinedOutput()
				seconds[name+"-s"] += time.Since(began).Seconds()
				require.NoError(b, errors.Join(err, device.Close(), backing.Truncate(0), os.RemoveAll(downloaded)), "%s", out)
				seconds[name+"-cpu-s"] += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			}
			qemuImg := func(options string) func(hardware.Disk) *exec.Cmd {
				return func(disk hardware.Disk) *exec.Cmd {
					return exec.CommandContext(b.Context(), "bash", "-o", "pipefail", "-c", fmt.Sprintf(convert, c.store, options), "bash", url, downloaded, c.format, disk.Path)
				}
			}
			for b.Loop() {
				timed("writer", func(disk hardware.Disk) *exec.Cmd { return writerCommand(b, url, sum, disk) })
				timed("qemu-img", qemuImg("-S 0"))
				timed("qemu-img-sparse", qemuImg(""))
			}
			b.ReportMetric(0, "ns/op")
			for unit, total := range seconds {
				b.ReportMetric(total/float64(b.N), unit)
			}
		})
	}
}
