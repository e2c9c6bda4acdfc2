package deploy

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

// BenchmarkDeploy writes 256 MiB of machine code to a file. MB/s counts the
// unpacked bytes, and B/op is all the memory taken, the server's included.
func BenchmarkDeploy(b *testing.B) {
	const pieceSize, pieces = 8 * mib, 32
	self, err := os.Executable()
	require.NoError(b, err)
	head, piece := disktest.GPTImage(b, 512), disktest.Content(b, self)[:pieceSize]
	for _, c := range []struct{ name, program string }{{"raw", "cat"}, {"gzip", "gzip"}, {"zstd", "zstd"}, {"xz", "xz"}} {
		b.Run(c.name, func(b *testing.B) {
			served := slices.Concat(disktest.Pipe(b, head, c.program), bytes.Repeat(disktest.Pipe(b, piece, c.program), pieces))
			job := newJob(b, serve(b, file(served)), served)
			job.Disk.Size, job.Logf = gib, func(string, ...any) {}
			b.SetBytes(int64(len(head) + pieces*pieceSize))
			b.ReportAllocs()
			for b.Loop() {
				err := job.Run(b.Context())
				require.NoError(b, err)
			}
		})
	}
}
