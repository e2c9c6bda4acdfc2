package deploy

import (
	"bytes"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

// assertWritten checks a disk that has got a disktest.GPTImage.
func assertWritten(t *testing.T, image, disk []byte) {
	t.Helper()
	assert.Equal(t, image[:446], disk[:446])
	assert.Equal(t, "EFI PART", string(disk[512:520]))
	assert.True(t, bytes.Equal(image[mib:3*mib], disk[mib:3*mib]), "the partition differs")
}

// compressible is an image that packs quickly, yet to more than one chunk.
func compressible(t *testing.T) []byte {
	t.Helper()
	image := disktest.GPTImage(t, 512)
	copy(image[2*mib+100_000:3*mib], bytes.Repeat([]byte("some text "), mib/10))
	return image
}

func TestCompressedImagesAreUnpacked(t *testing.T) {
	t.Parallel()
	image := compressible(t)
	const skippable = "\x5a\x2a\x4d\x18\x03\x00\x00\x00abc"
	inParts := func(between string, command ...string) []byte {
		return slices.Concat(disktest.Pipe(t, image[:300], command...), []byte(between), disktest.Pipe(t, image[300:], command...), []byte(between))
	}
	for name, served := range map[string][]byte{
		"gzip":             disktest.Pipe(t, image, "gzip"),
		"gzip members":     inParts("", "gzip", "-1"),
		"bzip2 streams":    inParts("", "bzip2", "-1"),
		"zstd":             disktest.Pipe(t, image, "zstd"),
		"zstd frames":      inParts(skippable, "zstd"),
		"pzstd":            disktest.Pipe(t, image, "pzstd", "-1", "-p2"),
		"xz blocks, x86":   disktest.Pipe(t, image, "xz", "-T2", "--block-size=1MiB", "--x86", "--lzma2=preset=0", "--check=sha256"),
		"xz padded pieces": inParts("\x00\x00\x00\x00", "xz", "-0"),
	} {
		t.Run(name, func(t *testing.T) {
			job := newJob(t, serve(t, file(served)), served)
			require.NoError(t, job.Run(t.Context()))
			assertWritten(t, image, disktest.Content(t, job.Disk.Path))
		})
	}
}

func TestABadStreamNeverBoots(t *testing.T) {
	t.Parallel()
	image := compressible(t)
	for _, program := range []string{"gzip", "zstd", "xz"} {
		good := disktest.Pipe(t, image, program, "-1")
		flipped := slices.Clone(good)
		flipped[len(good)/2] ^= 1
		bad := "the image's " + program + " stream is cut short or corrupt"
		huge := slices.Concat(good, disktest.Pipe(t, make([]byte, diskSize), program, "-1"))
		for name, c := range map[string]struct {
			served, digested []byte
			want             string
		}{
			"made short":             {good[:len(good)/2], good[:len(good)/2], bad},
			"without its last byte":  {good[:len(good)-1], good[:len(good)-1], bad},
			"made corrupt":           {flipped, flipped, bad},
			"served short":           {good[:len(good)/2], good, "image digest mismatch"},
			"served corrupt":         {flipped, good, "image digest mismatch"},
			"digest of the raw file": {good, image, "image digest mismatch"},
			"larger than the disk":   {huge, huge, "larger than the 7 MiB"},
		} {
			t.Run(program+" "+name, func(t *testing.T) {
				assertUnbootable(t, newJob(t, serve(t, file(c.served)), c.digested), c.want)
			})
		}
		t.Run(program+" cut in the head", func(t *testing.T) {
			for _, n := range []int{6, 10, 40} {
				assertUntouched(t, newJob(t, serve(t, file(good[:n])), good[:n]), bad)
			}
		})
	}
}

func TestACompressedDownloadResumesAndRestarts(t *testing.T) {
	t.Parallel()
	image := compressible(t)
	other := disktest.Pipe(t, disktest.MBRImage(t), "gzip", "-1")
	for _, program := range []string{"gzip", "zstd", "xz"} {
		served := disktest.Pipe(t, image, program, "-1")
		plain, late := file(served, "ETag", `"new"`), len(served)-9
		for name, c := range map[string]struct {
			script            script
			resumes, restarts int
		}{
			"ranges":       {script{cut(3, plain), cut(late-3, plain), plain}, 2, 0},
			"no ranges":    {script{cut(late, plain), sized(len(served), served)}, 0, 1},
			"another file": {script{cut(2*mib, file(other, "ETag", `"old"`)), plain}, 0, 1},
		} {
			t.Run(program+" "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					o := deployScripted(t, served, c.script...)
					require.NoError(t, o.err)
					assert.Equal(t, c.resumes, o.count("resuming at"))
					assert.Equal(t, c.restarts, o.count("starting the download again"))
					assertWritten(t, image, o.disk)
				})
			})
		}
	}
}

func TestMemoryDoesNotGrowWithTheImage(t *testing.T) {
	head, zeros := disktest.Partitioned(t, 2*mib, "label: gpt", "1MiB,64KiB"), make([]byte, 4*mib)
	for _, command := range [][]string{{"cat"}, {"gzip", "-1"}, {"zstd"}, {"xz", "-0"}} {
		served := slices.Concat(disktest.Pipe(t, head, command...), bytes.Repeat(disktest.Pipe(t, zeros, command...), 12))
		job := newJob(t, serve(t, cut(20*mib, file(served))), served)
		job.Disk.Size = 128 * mib

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, job.Run(t.Context()))
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32*mib), command)
	}
}
