package deploy

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"
)

// maxWindow limits a decoder's memory. It allows every level of zstd and xz, and is also
// the default limit of the zstd program.
const maxWindow = 128 << 20

// compression is a format that an image may be served in. Each decoder reads any
// number of streams in a row, and starts no goroutine.
type compression struct {
	name    string
	starts  func(head []byte) bool
	decoder func(io.Reader) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", magic("\x1f\x8b\x08"), func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"xz", magic("\xfd7zXZ\x00"), func(r io.Reader) (io.Reader, error) { return xz.NewReader(r, maxWindow) }},
	{"zstd", startsZstd, func(r io.Reader) (io.Reader, error) {
		// With less memory, it would move its whole window after each megabyte.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(maxWindow))
	}},
}

func compressionOf(head []byte) (compression, bool) {
	for _, c := range compressions {
		if c.starts(head) {
			return c, true
		}
	}
	return compression{}, false
}

func magic(prefix string) func([]byte) bool {
	return func(head []byte) bool { return bytes.HasPrefix(head, []byte(prefix)) }
}

// startsZstd also accepts the skippable frame with which pzstd begins.
func startsZstd(head []byte) bool {
	return magic("\x28\xb5\x2f\xfd")(head) || len(head) > 0 && head[0]&0xf0 == 0x50 && magic("\x2a\x4d\x18")(head[1:])
}

// zstdSize returns the size that a stream's first frame declares, or 0. More frames may follow.
func zstdSize(head []byte) int64 {
	for {
		var header zstd.Header
		if header.Decode(head) != nil {
			return 0
		}
		if !header.Skippable {
			return int64(min(header.FrameContentSize, math.MaxInt64))
		}
		head = head[min(len(head), header.HeaderSize+int(header.SkippableSize)):]
	}
}

func needsLargerWindow(err error) bool {
	return errors.Is(err, xz.ErrMemlimit) || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded)
}
