package deploy

import (
	"bytes"
	"net/http"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

const gib = 1 << 30

func TestMemoryDoesNotGrowWithTheImage(t *testing.T) {
	head, zeros := disktest.Partitioned(t, 2*mib, "label: gpt", "1MiB,64KiB"), make([]byte, 4*mib)
	for _, command := range [][]string{{"cat"}, {"gzip", "-1"}, {"zstd"}, {"xz", "-0"}} {
		served := slices.Concat(disktest.Pipe(t, head, command...), bytes.Repeat(disktest.Pipe(t, zeros, command...), 12))
		job := newJob(t, serve(t, cut(20*mib, file(served))), served)
		job.Disk.Size = 128 * mib

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, run(t, job))
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32*mib), command)
	}
}

func TestOnlyTheDiskLimitsTheSize(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	// It announces 17 GiB, and is gone when asked for the rest.
	huge := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			http.NotFound(w, r)
			return
		}
		sized(17*gib, image)(w, r)
	}
	job := newJob(t, serve(t, huge), image)
	job.Disk.Size = 17 * gib
	require.ErrorContains(t, run(t, job), "larger than the 17399 MiB")

	job.Disk.Size = 20 * gib
	require.ErrorContains(t, run(t, job), "404")
	disk, err := os.Open(job.Disk.Path)
	require.NoError(t, err)
	defer disk.Close()
	written := make([]byte, 2*mib)
	_, err = disk.ReadAt(written, mib)
	require.NoError(t, err)
	assert.Equal(t, disktest.Digest(image[mib:3*mib]), disktest.Digest(written), "the write had begun")

	job.Params.Target = serve(t, file(image))
	require.NoError(t, run(t, job))
	table, err := gpt.Read(disk, 512, 512)
	require.NoError(t, err)
	assert.EqualValues(t, 20*gib-9*mib, table.Partitions[1].GetStart())
}
