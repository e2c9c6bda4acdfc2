package deploy

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

const (
	mib      = disktest.MiB
	diskSize = 16 * mib
	// room is where the cidata partition starts on such a disk.
	room = 7 * mib
)

var oldContent = bytes.Repeat([]byte("old data"), diskSize/8)

// newJob deploys image on a file that is full of old data. The URL holds secrets.
func newJob(t testing.TB, origin string, image []byte) Job {
	t.Helper()
	return Job{
		Params: wire.Params{
			Namespace: "ns", Host: "h", ProviderID: "b7://ns/h", TargetDigest: disktest.Digest(image),
			Target: strings.Replace(origin, "://", "://user:s3cret@", 1) + "/os.raw?signature=s3cret",
		},
		Disk:     hardware.Disk{Name: "vda", Path: disktest.File(t, oldContent).Name(), Size: diskSize, SectorSize: 512},
		UserData: []byte("#cloud-config\r\n"),
		Logf:     t.Logf,
	}
}

func serve(t testing.TB, handler http.HandlerFunc) (origin string) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// sized announces a size, whatever it then sends.
func sized(size int, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		_, _ = w.Write(body)
	}
}

// unsized sends a large body in chunks.
func unsized(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }
}

func TestTheDiskGetsTheImageAndCIData(t *testing.T) {
	withGPT, withMBR := disktest.GPTImage(t, 512), disktest.MBRImage(t)
	private := httptest.NewTLSServer(unsized(withGPT))
	defer private.Close()

	for name, job := range map[string]Job{
		"GPT":                   newJob(t, serve(t, sized(len(withGPT), withGPT)), withGPT),
		"MBR of unknown size":   newJob(t, serve(t, unsized(withMBR)), withMBR),
		"HTTPS of a private CA": newJob(t, private.URL, withGPT),
	} {
		t.Run(name, func(t *testing.T) {
			job.Params.TargetDigest = "sha256:" + strings.ToUpper(job.Params.TargetDigest[7:])
			require.NoError(t, job.Run(t.Context()))

			image, disk := withGPT, disktest.Content(t, job.Disk.Path)
			if strings.HasPrefix(name, "MBR") {
				image = withMBR
				assert.Zero(t, bytes.Count(disk[diskSize-mib:], []byte("old")), "an old backup GPT would be trusted")
			} else {
				file := disktest.File(t, disk)
				table, err := gpt.Read(file, 512, 512)
				require.NoError(t, err)
				assert.NoError(t, table.Verify(file, diskSize))
				assert.EqualValues(t, room, table.Partitions[1].GetStart())
			}
			require.Len(t, disk, diskSize)
			assert.Equal(t, image[:446], disk[:446])
			assert.Equal(t, disktest.Digest(image[mib:3*mib]), disktest.Digest(disk[mib:3*mib]))
			volume := disk[room : room+8*mib]
			_, files := disktest.ReadFAT(t, volume)
			assert.Equal(t, "#cloud-config\r\n", files["user-data"])
			assert.Contains(t, files["meta-data"], `provider_id: "b7://ns/h"`)
			assert.Zero(t, bytes.Count(volume, []byte("old")), "the last user's secrets were there")
		})
	}
}

func assertUntouched(t *testing.T, job Job, want string) {
	t.Helper()
	err := job.Run(t.Context())
	require.ErrorContains(t, err, want)
	assert.NotContains(t, err.Error(), "s3cret")
	assert.True(t, bytes.Equal(oldContent, disktest.Content(t, job.Disk.Path)), "the disk was changed")
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	t.Parallel()
	hybridISO := disktest.MBRImage(t)
	copy(hybridISO[0x8000:], "\x01CD001")
	vmdk, tar := []byte("KDMV"), disktest.Pipe(t, nil, "tar", "-c", "deploy_test.go")
	for want, image := range map[string][]byte{
		"is a zip archive":       []byte("PK\x03\x04"),
		"is a VMDK image":        vmdk,
		"is an ISO image":        hybridISO,
		"is an HTML or XML page": []byte("\ufeff\r\n<!DOCTYPE html>"),
		"is empty":               nil,
		"has no partition table": []byte("version https://git-lfs.example/spec/v1"),

		"once unpacked with gzip, is a tar archive":   disktest.Pipe(t, tar, "gzip"),
		"once unpacked with xz, is a VMDK image":      disktest.Pipe(t, vmdk, "xz"),
		"once unpacked with zstd, is gzip-compressed": disktest.Pipe(t, disktest.Pipe(t, []byte("twice"), "gzip"), "zstd"),
		"once unpacked with zstd, is empty":           disktest.Pipe(t, nil, "zstd"),
	} {
		t.Run(want, func(t *testing.T) {
			assertUntouched(t, newJob(t, serve(t, unsized(image)), image), want+"; serve a raw or qcow2 image")
		})
	}
}

func TestEarlyFailuresLeaveTheDiskAlone(t *testing.T) {
	t.Parallel()
	image, zeros := disktest.GPTImage(t, 512), make([]byte, mib)
	endlessSkippableFrame := slices.Concat([]byte("\x50\x2a\x4d\x18\xff\xff\xff\xff"), make([]byte, 2*diskSize))
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found; check targetImageURL": http.NotFound,
		"redirects more than 10 times":        http.RedirectHandler("/other?signature=s3cret", http.StatusFound).ServeHTTP,
		"301 Moved Permanently": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/%zz?signature=s3cret")
			w.WriteHeader(http.StatusMovedPermanently)
		},
		"larger than the 7 MiB":                           sized(room+1, image),
		"the download has passed 16 MiB":                  unsized(endlessSkippableFrame),
		"zstd stream needs a window of more than 128 MiB": file(disktest.Pipe(t, zeros, "zstd", "--long=28")),
		"xz stream needs a window of more than 128 MiB":   file(disktest.Pipe(t, zeros, "xz", "-T1", "--lzma2=preset=0,dict=192MiB")),
	} {
		t.Run(want, func(t *testing.T) { assertUntouched(t, newJob(t, serve(t, handler), image), want) })
	}
	t.Run("bad URL", func(t *testing.T) {
		for _, origin := range []string{"ftp://127.0.0.1", "http://[", "http://"} {
			assertUntouched(t, newJob(t, origin, image), "no http or https URL")
		}
	})
	t.Run("bad digest", func(t *testing.T) {
		job := newJob(t, serve(t, unsized(image)), image)
		job.Params.TargetDigest = job.Params.TargetDigest[:40]
		assertUntouched(t, job, "64 hex digits")
	})
}

func TestABadWriteLeavesNothingToBoot(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	flipped := func(offset int) []byte {
		corrupt := slices.Clone(image)
		corrupt[offset] ^= 1
		return corrupt
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"corrupt head": {unsized(flipped(20)), "image digest mismatch"},
		"corrupt end":  {unsized(flipped(len(image) - 1)), "image digest mismatch"},
		"short":        {unsized(image[:2*mib]), "image digest mismatch"},
		"endless":      {unsized(slices.Concat(image, make([]byte, diskSize))), "larger than the 7 MiB"},
	} {
		t.Run(name, func(t *testing.T) { assertUnbootable(t, newJob(t, serve(t, c.handler), image), c.want) })
	}
}

// assertUnbootable runs a job that must fail after its write has begun.
func assertUnbootable(t *testing.T, job Job, want string) {
	t.Helper()
	require.ErrorContains(t, job.Run(t.Context()), want)
	disk := disktest.Content(t, job.Disk.Path)
	assertBlankEnds(t, disk)
	assert.False(t, bytes.Contains(disk, job.UserData), "the user-data were written")
}

func assertBlankEnds(t *testing.T, disk []byte) {
	t.Helper()
	require.Len(t, disk, diskSize)
	rest, marked := bytes.CutPrefix(slices.Concat(disk[:mib], disk[diskSize-mib:]), []byte("Beskar7 unfinished: b7://ns/h"))
	assert.True(t, marked, "the mark is missing")
	assert.Equal(t, len(rest), bytes.Count(rest, []byte{0}), "both ends are blank but for the mark")
}
