package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

const sparseSize, sparseDiskSize = 24 * mib, 40 * mib

// sparseImage has data at random places, a few bytes of it alone in their chunks, and at
// least two long runs of zeroes. By its seed it ends with data, or with zeroes that fill their
// last chunk or do not.
func sparseImage(t *testing.T, seed uint64, sectorSize int) []byte {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	image := make([]byte, sparseSize+[]int{0, 4096, 512}[seed%3])
	copy(image, disktest.GPTImage(t, sectorSize)[:mib])
	for range 4 {
		data := image[mib+random.IntN(16*mib):][:1+random.IntN(mib)]
		copy(data, bytes.Repeat(fmt.Append(nil, random.Uint64()), len(data)/8+1))
	}
	image[(2+random.IntN(16))*mib] = 1
	image[(2+random.IntN(16))*mib-1] = 1
	clear(image[(2+random.IntN(8))*mib:][:minOffload+random.IntN(mib)])
	clear(image[disktest.ImageSize-sectorSize : disktest.ImageSize]) // A deploy moves the backup table from here.
	image[18*mib] = 1
	if seed%3 == 2 {
		image[len(image)-1] = 1
	}
	return image
}

// formats are the ways to serve an image.
var formats = map[string]func(t *testing.T, raw []byte) []byte{
	"raw":              func(_ *testing.T, raw []byte) []byte { return raw },
	"gzip":             packer("gzip", "-1"),
	"zstd":             packer("zstd"),
	"xz":               packer("xz", "-0"),
	"bzip2":            packer("bzip2", "-1"),
	"qcow2":            func(t *testing.T, raw []byte) []byte { return toQCOW2(t, raw) },
	"compressed qcow2": func(t *testing.T, raw []byte) []byte { return toQCOW2(t, raw, "-c") },
	"qcow2 in zstd":    func(t *testing.T, raw []byte) []byte { return disktest.Pipe(t, toQCOW2(t, raw, "-S", "0"), "zstd") },
}

func packer(command ...string) func(*testing.T, []byte) []byte {
	return func(t *testing.T, raw []byte) []byte { return disktest.Pipe(t, raw, command...) }
}

// dirtyJob deploys on a disk that has no zero byte.
func dirtyJob(t *testing.T, served []byte) Job {
	t.Helper()
	job := newJob(t, serve(t, file(served)), served)
	job.Disk.Size = sparseDiskSize
	require.NoError(t, os.WriteFile(job.Disk.Path, bytes.Repeat([]byte("old data"), sparseDiskSize/8), 0o600))
	return job
}

// assertHolds compares all but the partition table, and finds the old data behind the image.
func assertHolds(t *testing.T, path string, image []byte) {
	t.Helper()
	const tableSize = 24 << 10
	disk := disktest.Content(t, path)
	assert.True(t, bytes.Equal(image[tableSize:], disk[tableSize:len(image)]), "the disk differs from the image")
	assert.True(t, bytes.Equal(oldContent[:mib], disk[len(image):][:mib]), "the disk was changed beyond the image")
}

// deployOffloaded checks a deploy that must leave zeroes to the disk, and write few of them.
func deployOffloaded(t *testing.T, job Job, path string, image []byte) {
	t.Helper()
	offloads := 0
	job.punch = func(file *os.File, offset, size int64) error {
		offloads++
		return punchHole(file, offset, size)
	}
	require.NoError(t, job.Run(t.Context()))
	assertHolds(t, path, image)
	assert.GreaterOrEqual(t, offloads, 2, "a second run is offloaded only if the first passed its check")
}

func TestADirtyDiskEndsAsTheImage(t *testing.T) {
	t.Parallel()
	var seed uint64
	for _, name := range slices.Sorted(maps.Keys(formats)) {
		seed++
		t.Run(fmt.Sprint(name, " with seed ", seed), func(t *testing.T) {
			image := sparseImage(t, seed, 512)
			job := dirtyJob(t, formats[name](t, image))
			deployOffloaded(t, job, job.Disk.Path, image)
		})
	}
}

// badDisks fail to zero a range, each in its own way.
var badDisks = map[string]punchFunc{
	"has no command":   func(*os.File, int64, int64) error { return unix.EOPNOTSUPP },
	"ignores it":       func(*os.File, int64, int64) error { return nil },
	"leaves the start": func(f *os.File, offset, size int64) error { return punchHole(f, offset+pageSize, size-pageSize) },
	"leaves the end":   func(f *os.File, offset, size int64) error { return punchHole(f, offset, size-pageSize) },
	"does the ends only": func(f *os.File, offset, size int64) error {
		return errors.Join(punchHole(f, offset, mib), punchHole(f, offset+size-mib, mib))
	},
}

func TestZeroesAreWrittenToADiskThatFailsToZero(t *testing.T) {
	t.Parallel()
	image := sparseImage(t, 3, 512)
	for name, punch := range badDisks {
		t.Run(name, func(t *testing.T) {
			job, calls := dirtyJob(t, image), 0
			job.punch = func(f *os.File, offset, size int64) error {
				calls++
				return punch(f, offset, size)
			}
			require.NoError(t, job.Run(t.Context()))
			assertHolds(t, job.Disk.Path, image)
			assert.Equal(t, 1, calls)
		})
	}
}

func TestAnIgnoredCommandIsNoticedOnAnAlmostBlankDisk(t *testing.T) {
	content := make([]byte, minOffload)
	copy(content[mib:], "old data")
	disk := disktest.File(t, content)
	z := zeroer{file: disk, punch: func(int64, int64) error { return nil }, logf: t.Logf}
	require.NoError(t, z.zero(0, minOffload))
	assert.Equal(t, minOffload, bytes.Count(disktest.Content(t, disk.Name()), []byte{0}))
}

func TestALongRunIsZeroedInParts(t *testing.T) {
	to, err := openTarget(newJob(t, "", nil).Disk)
	require.NoError(t, err)
	defer to.close()
	var ranges [][2]int64
	to.offloadZeroes(func(f *os.File, offset, size int64) error {
		ranges = append(ranges, [2]int64{offset / mib, size / mib})
		return punchHole(f, offset, size)
	}, t.Logf)
	for number := range int64(600) {
		require.NoError(t, to.queue(chunk{data: zeroChunk}, (4000+number)*mib))
	}
	require.NoError(t, to.wait())
	assert.Equal(t, [][2]int64{{4000, 256}, {4256, 256}, {4512, 88}}, ranges)
}

func TestARestartLeavesNothingOfTheEarlierFile(t *testing.T) {
	t.Parallel()
	image := sparseImage(t, 1, 512)
	earlier := slices.Concat(image[:mib], bytes.Repeat([]byte{1}, sparseSize-mib))
	job, written := dirtyJob(t, image), false
	var requests atomic.Int32
	job.Params.Target = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			cut(sparseSize-mib, file(earlier, "ETag", `"old"`))(w, r)
		}
		file(image, "ETag", `"new"`)(w, r)
	})
	job.probeChunks = 2 // Or else the earlier file might only be buffered.
	job.punch = func(f *os.File, offset, size int64) error {
		old := make([]byte, 1)
		_, err := f.ReadAt(old, offset+mib)
		written = written || old[0] == 1
		return errors.Join(err, punchHole(f, offset, size))
	}
	require.NoError(t, job.Run(t.Context()))
	assert.True(t, written, "the earlier file never reached the disk")
	assertHolds(t, job.Disk.Path, image)
}
