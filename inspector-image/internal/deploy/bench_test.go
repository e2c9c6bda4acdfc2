package deploy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

// BenchmarkDeploy writes 256 MiB of machine code to a file. MB/s counts the
// unpacked bytes, and B/op is all the memory taken, the server's included.
func BenchmarkDeploy(b *testing.B) {
	const pieceSize, pieces = 8 * mib, 32
	head, piece := disktest.GPTImage(b, 512), disktest.Content(b, os.Args[0])[:pieceSize]
	for _, c := range []struct{ name, program string }{{"raw", "cat"}, {"gzip", "gzip"}, {"zstd", "zstd"}, {"xz", "xz"}} {
		b.Run(c.name, func(b *testing.B) {
			served := slices.Concat(disktest.Pipe(b, head, c.program), bytes.Repeat(disktest.Pipe(b, piece, c.program), pieces))
			job := newJob(b, serve(b, file(served)), served)
			job.Disk.Size, job.Logf = gib, func(string, ...any) {}
			b.SetBytes(int64(len(head) + pieces*pieceSize))
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, job.Run(b.Context()))
			}
		})
	}
}

// jobVariable makes the test binary run one job, so that its memory can be told
// from a benchmark's. Its value is a subprocessJob.
const jobVariable = "DEPLOY_JOB"

type subprocessJob struct {
	Params wire.Params
	Disk   hardware.Disk
}

func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) == "" {
		os.Exit(m.Run())
	}
	var job subprocessJob
	err := json.Unmarshal([]byte(os.Getenv(jobVariable)), &job)
	if err == nil {
		err = Job{Params: job.Params, Disk: job.Disk, UserData: []byte("#cloud-config"), Logf: func(string, ...any) {}}.Run(context.Background())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	status, _ := os.ReadFile("/proc/self/status") // The benchmark misses it.
	fmt.Println(string(status))
}

// writerCommand returns a process that deploys the image with that SHA-256 sum.
func writerCommand(b *testing.B, url, sum string, disk hardware.Disk) *exec.Cmd {
	job, err := json.Marshal(subprocessJob{
		Params: wire.Params{Namespace: "ns", Host: "h", ProviderID: "b7://ns/h", Target: url, TargetDigest: "sha256:" + sum},
		Disk:   disk,
	})
	require.NoError(b, err)
	writer := exec.CommandContext(b.Context(), os.Args[0])
	writer.Env = []string{jobVariable + "=" + string(job)}
	return writer
}

// pipeline does the same job with the usual tools. Its arguments are the URL and
// the disk, and its one verb is for the decompressor.
const pipeline = `{ curl --silent --fail --noproxy '*' "$1" | tee /dev/fd/3 %s | dd of="$2" bs=1M iflag=fullblock conv=notrunc,fsync status=none; } 3>&1 | sha256sum`

// BenchmarkImageWrite writes 2 GB of machine code from a server on loopback to a new
// file, by turns with the writer and with a shell's pipeline. Both sync it.
func BenchmarkImageWrite(b *testing.B) {
	dir := b.TempDir()
	raw, disk := filepath.Join(dir, "raw"), filepath.Join(dir, "disk")
	writeLargeImage(b, raw)
	disktest.Run(b, "zstd", "--quiet", "-T0", raw, "-o", filepath.Join(dir, "zstd"))
	origin := serve(b, http.FileServer(http.Dir(dir)).ServeHTTP)

	for _, c := range []struct{ name, unpack string }{{"raw", ""}, {"zstd", "| zstd --decompress --stdout"}} {
		b.Run(c.name, func(b *testing.B) {
			url, sum := origin+"/"+c.name, strings.Fields(disktest.Run(b, "sha256sum", filepath.Join(dir, c.name)))[0]
			timed := func(total *time.Duration, cmd *exec.Cmd) string {
				require.NoError(b, os.WriteFile(disk, nil, 0o600))
				require.NoError(b, os.Truncate(disk, 4*gib))
				disktest.Run(b, "sync", "--file-system", dir)
				began := time.Now()
				out, err := cmd.CombinedOutput()
				*total += time.Since(began)
				require.NoError(b, err, "%s", out)
				return string(out)
			}

			var ours, theirs time.Duration
			var peakKiB float64
			for b.Loop() {
				writer := writerCommand(b, url, sum, hardware.Disk{Name: "vda", Path: disk, Size: 4 * gib, SectorSize: 512})
				kib, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(timed(&ours, writer))[1], 64)
				require.NoError(b, err)
				peakKiB = max(peakKiB, kib)

				shell := exec.CommandContext(b.Context(), "bash", "-o", "pipefail", "-c", fmt.Sprintf(pipeline, c.unpack), "bash", url, disk)
				require.Contains(b, timed(&theirs, shell), sum)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.Seconds()/float64(b.N), "writer-s")
			b.ReportMetric(theirs.Seconds()/float64(b.N), "pipeline-s")
			b.ReportMetric(peakKiB*1024/1e6, "writer-MB")
		})
	}
}

// writeLargeImage repeats a piece that is larger than zstd's window.
func writeLargeImage(b *testing.B, path string) {
	const size = 2e9
	head, piece := disktest.GPTImage(b, 512), disktest.Content(b, os.Args[0])[:8*mib]
	image, err := os.Create(path)
	require.NoError(b, err)
	defer image.Close()
	for written, next := 0, head; written < size; written, next = written+len(next), piece {
		_, err := image.Write(next[:min(len(next), size-written)])
		require.NoError(b, err)
	}
}
