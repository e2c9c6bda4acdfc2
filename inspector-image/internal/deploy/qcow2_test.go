package deploy

import (
	"bytes"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

func toQCOW2(t *testing.T, raw []byte, options ...string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image")
	disktest.Run(t, append([]string{"qemu-img", "convert", "-f", "raw", "-O", "qcow2", disktest.File(t, raw).Name(), path}, options...)...)
	return disktest.Content(t, path)
}

func TestAQCOW2ImageIsWrittenWithItsHoles(t *testing.T) {
	t.Parallel()
	image := compressible(t)
	clear(image[mib+mib/4 : mib+mib/2])
	plain := toQCOW2(t, image)
	for name, served := range map[string][]byte{
		"plain":               plain,
		"compressed clusters": toQCOW2(t, image, "-c"),
		"in bzip2":            disktest.Pipe(t, plain, "bzip2", "-1"),
		"in xz":               disktest.Pipe(t, plain, "xz", "-0"),
	} {
		t.Run(name, func(t *testing.T) {
			job := newJob(t, serve(t, unsized(served)), served)
			require.NoError(t, job.Run(t.Context()))
			disk := disktest.Content(t, job.Disk.Path)
			assertWritten(t, image, disk)
			assert.False(t, bytes.Contains(disk[:len(image)], []byte("old data")), "old data show through")
			assert.Len(t, disktest.ReadTable(t, job.Disk.Path).Partitions, 2)
		})
	}
}

func TestAQCOW2DownloadRestarts(t *testing.T) {
	image := compressible(t)
	served := toQCOW2(t, image)
	synctest.Test(t, func(t *testing.T) {
		o := deployScripted(t, served, cut(2*mib, file(served)), sized(len(served), served))
		require.NoError(t, o.err)
		assert.Equal(t, 1, o.count("starting the download again"))
		assertWritten(t, image, o.disk)
	})
}

func TestABadQCOW2ImageLeavesTheDiskAlone(t *testing.T) {
	t.Parallel()
	image := compressible(t)
	good := toQCOW2(t, image, "-c")
	withBacking, flipped := slices.Clone(good), slices.Clone(good)
	withBacking[15] = 200
	flipped[len(good)/2] ^= 1
	for want, served := range map[string][]byte{
		"needs a backing file":   withBacking,
		"qcow2 image is damaged": good[:len(good)-2048],
		"larger than the 7 MiB":  toQCOW2(t, slices.Concat(image, make([]byte, diskSize))),
		"has no partition table": toQCOW2(t, make([]byte, mib)),
	} {
		t.Run(want, func(t *testing.T) { assertUntouched(t, newJob(t, serve(t, file(served)), served), want) })
	}
	t.Run("digest", func(t *testing.T) {
		assertUntouched(t, newJob(t, serve(t, file(flipped)), good), "image digest mismatch")
	})
	t.Run("no loader", func(t *testing.T) {
		job := newJob(t, serve(t, file(good)), good)
		job.BootMode = hardware.UEFI
		assertUntouched(t, job, "no EFI system partition")
	})
	for want, handler := range map[string]http.HandlerFunc{
		// The rest never comes, so the refusal does not wait for it.
		"needs at least 900 MiB of memory, and the server has 1 MiB": held(mib, sized(900*mib, good)),
		"needs at least 2 MiB of memory":                             unsized(good),
	} {
		t.Run(want, func(t *testing.T) {
			job := newJob(t, serve(t, handler), good)
			job.freeMemory = workingMemory + mib
			assertUntouched(t, job, want)
		})
	}
}

func TestADiskIsChosenByAQCOW2Header(t *testing.T) {
	served := toQCOW2(t, slices.Concat(compressible(t), make([]byte, diskSize)))
	job := newJob(t, serve(t, held(mib, file(served))), served)
	disks := []hardware.Disk{{Name: "small", Size: diskSize}, {Name: "enough", Size: 2 * diskSize}, {Name: "large", Size: 4 * diskSize}}
	chosen, err := FirstThatFits(t.Context(), job.Params, disks, t.Logf)
	require.NoError(t, err)
	assert.Equal(t, "enough", chosen.Name)
}
