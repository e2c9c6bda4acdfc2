package deploy

import (
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

// emptyDisks are files, named by their size in MiB. Each is empty until it is written.
func emptyDisks(t *testing.T, sizes ...int) (disks []hardware.Disk) {
	t.Helper()
	for _, size := range sizes {
		disks = append(disks, hardware.Disk{
			Name: strconv.Itoa(size), Path: disktest.File(t, nil).Name(), Size: int64(size) * mib, SectorSize: 512,
		})
	}
	return disks
}

func touched(t *testing.T, disks []hardware.Disk) (names []string) {
	t.Helper()
	for _, disk := range disks {
		if len(disktest.Content(t, disk.Path)) > 0 {
			names = append(names, disk.Name)
		}
	}
	return names
}

func runOnFirstThatFits(t *testing.T, job Job, disks []hardware.Disk) (err error) {
	t.Helper()
	job.Disk, err = FirstThatFits(t.Context(), job.Params, disks, t.Logf)
	require.NoError(t, err)
	return job.Run(t.Context())
}

func TestDisksKnownToBeTooSmallAreSkipped(t *testing.T) {
	t.Parallel()
	// Its table tells of 2 MiB. With cidata and the disk's last MiB, all of it needs 15.
	padded := disktest.Partitioned(t, 6*mib, "label: dos", "1MiB,1MiB")
	sizedZstd := disktest.Pipe(t, padded, "zstd", "--stream-size="+strconv.Itoa(len(padded)))
	for name, c := range map[string]struct {
		served      []byte
		disk, fails string
	}{
		"Content-Length":          {padded, "15", ""},
		"zstd frame":              {sizedZstd, "15", ""},
		"after a skippable frame": {slices.Concat([]byte("\x50\x2a\x4d\x18\x01\x00\x00\x00x"), sizedZstd), "15", ""},
		"MBR":                     {disktest.Pipe(t, fullMBR(t)[:mib], "gzip"), "", "does not suit 15"},
		"GPT":                     {disktest.Pipe(t, disktest.Partitioned(t, 7*mib, "label: gpt", "1MiB,5MiB")[:6*mib], "xz", "-0"), "15", ""},
		"not known":               {disktest.Pipe(t, padded, "gzip"), "14", "larger than the 5 MiB that 14"},
		"none is large enough":    {slices.Concat(padded, padded), "", "larger than the 7 MiB that 16"},
	} {
		t.Run(name, func(t *testing.T) {
			handler, requests := counted(file(c.served))
			job := newJob(t, serve(t, handler), c.served)
			disks := emptyDisks(t, 1, 14, 15, 16)
			if err := runOnFirstThatFits(t, job, disks); c.fails == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.fails)
			}
			assert.Equal(t, c.disk, strings.Join(touched(t, disks), " "))
			assert.EqualValues(t, 2, requests.Load())
		})
	}
}

func TestTheImageIsNotAskedForWhereItCannotChangeTheChoice(t *testing.T) {
	t.Parallel()
	handler, requests := counted(http.NotFound)
	job := newJob(t, serve(t, handler), nil)
	chosen, err := FirstThatFits(t.Context(), job.Params, emptyDisks(t, 16, 14), t.Logf)
	require.NoError(t, err)
	assert.Equal(t, "16", chosen.Name)
	assert.Zero(t, requests.Load())

	chosen, err = FirstThatFits(t.Context(), job.Params, emptyDisks(t, 14, 16), t.Logf)
	require.ErrorContains(t, err, "404")
	assert.Equal(t, "14", chosen.Name)
}

func TestAnUnsuitableDiskIsNotSkipped(t *testing.T) {
	t.Parallel()
	for want, image := range map[string][]byte{
		"made for 512-byte sectors":                            disktest.GPTImage(t, 512),
		"if the MBR is made for this disk's 4096-byte sectors": disktest.MBRImage(t),
	} {
		job := newJob(t, serve(t, file(image)), image)
		disks := emptyDisks(t, 14, 16)
		disks[0].SectorSize = 4096
		assert.ErrorContains(t, runOnFirstThatFits(t, job, disks), want)
		assert.Empty(t, touched(t, disks))
	}
}

func TestASmallDiskIsSkippedWhateverItsSectors(t *testing.T) {
	t.Parallel()
	for _, image := range [][]byte{disktest.GPTImage(t, 512), disktest.MBRImage(t)} {
		job := newJob(t, serve(t, file(image)), image)
		disks := emptyDisks(t, 11, 16)
		disks[0].SectorSize = 4096
		require.NoError(t, runOnFirstThatFits(t, job, disks))
		assert.Equal(t, []string{"16"}, touched(t, disks))
	}
}

func TestARestartUsesTheSameDisk(t *testing.T) {
	t.Parallel()
	first := disktest.GPTImage(t, 512)
	second := slices.Concat(first, first)
	origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			cut(2*mib, file(first))(w, r)
		} else {
			sized(len(second), second)(w, r)
		}
	})
	job := newJob(t, origin, second)
	disks := emptyDisks(t, 14, 16)
	job.Disk = disks[0]
	require.ErrorContains(t, job.Run(t.Context()), "larger than the 5 MiB")
	assert.Equal(t, []string{"14"}, touched(t, disks))
}

const gib = 1 << 30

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
