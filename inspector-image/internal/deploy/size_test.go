package deploy

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

const gib = 1 << 30

func TestMemoryDoesNotGrowWithTheImage(t *testing.T) {
	image := slices.Concat(disktest.GPTImage(t, 512), make([]byte, 64*mib))
	job := newJob(t, serve(t, cut(20*mib, file(image))), image)
	job.Disk.Size = 128 * mib

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.NoError(t, job.Run(t.Context()))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(24*mib))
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
	require.ErrorContains(t, job.Run(t.Context()), "larger than the 17399 MiB")

	job.Disk.Size = 20 * gib
	require.ErrorContains(t, job.Run(t.Context()), "404")
	disk, err := os.Open(job.Disk.Path)
	require.NoError(t, err)
	defer disk.Close()
	written := make([]byte, 2*mib)
	_, err = disk.ReadAt(written, mib)
	require.NoError(t, err)
	assert.Equal(t, disktest.Digest(image[mib:3*mib]), disktest.Digest(written), "the write had begun")

	job.Params.Target = serve(t, file(image))
	require.NoError(t, job.Run(t.Context()))
	table, err := gpt.Read(disk, 512, 512)
	require.NoError(t, err)
	assert.EqualValues(t, 20*gib-9*mib, table.Partitions[1].GetStart())
}

type nowhere struct{}

func (nowhere) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

// BenchmarkAHugeImage streams 17 GiB, cut after every 5. B/op is all the memory
// that this takes, the server's included.
func BenchmarkAHugeImage(b *testing.B) {
	const size = 17 * gib
	zeros, err := os.Create(filepath.Join(b.TempDir(), "image"))
	require.NoError(b, err)
	defer zeros.Close()
	require.NoError(b, zeros.Truncate(size))
	server := httptest.NewServer(cut(5*gib, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(zeros, 0, size))
	}))
	defer server.Close()
	job := Job{Params: wire.Params{TargetDigest: "sha256:29b03842e5c8b027c1b0e2dfe969b6aad9b4e60830cf08b683c0a1389890930c"}, Logf: func(string, ...any) {}}
	source, err := newSource(server.URL, (&net.Dialer{}).DialContext, job.Logf)
	require.NoError(b, err)

	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		image := newDownload(source, job.Logf)
		require.NoError(b, job.stream(b.Context(), nowhere{}, image, nil, size))
		image.hangUp()
	}
}
