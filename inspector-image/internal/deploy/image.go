package deploy

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"

	"github.com/beskar7-lab/beskar7/internal/diskformat"
	"github.com/beskar7-lab/beskar7/internal/qcow2"
)

const formatAdvice = "serve a raw or qcow2 image of a whole disk, as it is or compressed with gzip, zstd, xz or bzip2"

// image is the file that is served, decompressed if necessary.
type image struct {
	served *fetcher
	// head is the first chunk.
	head []byte
	// ahead are the chunks that a probe has read and put back.
	ahead [][]byte
	// minSize is a lower bound on the size, known before the download ends.
	minSize int64
	// qcow2 is set for a file of that format, until loadQCOW2 puts its disk in its place, as whole.
	qcow2 *qcow2.Header
	whole io.ReaderAt

	// These are unset for an image that is served raw.
	compression string
	decoder     io.Reader
	buffers     pool
	// end is the error to return after the last decompressed chunk.
	end error
}

// openImage reads the head, and refuses other formats.
func openImage(served *fetcher) (*image, error) {
	start, err := served.peek()
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errDigest) {
		return nil, err
	}
	im := &image{served: served, minSize: max(served.size, 0)}
	if format, found := compressionOf(start); found {
		im.compression, im.minSize, im.buffers = format.name, zstdSize(start), newPool()
		if im.decoder, err = format.decoder(served); err != nil {
			return nil, im.explain(err)
		}
	}
	first, err := im.next()
	if err != nil && im.decoder != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	im.head = slices.Clone(first.data)
	first.release()

	name, found := otherFormat(im.head)
	switch {
	case found && im.decoder != nil:
		return nil, fmt.Errorf("the image, once unpacked with %s, is %s; %s", im.compression, name, formatAdvice)
	case found:
		return nil, fmt.Errorf("the image is %s; %s", name, formatAdvice)
	case im.end != nil && !errors.Is(im.end, io.EOF):
		return nil, im.end
	case qcow2.Starts(im.head):
		header, err := qcow2.ParseHeader(im.head)
		if err != nil {
			return nil, err
		}
		im.qcow2 = &header
	}
	return im, nil
}

// otherFormat names the format of data that start with head, unless they may be
// a raw or qcow2 image.
func otherFormat(head []byte) (name string, found bool) {
	if format, found := compressionOf(head); found {
		return format.name + "-compressed", true
	}
	return diskformat.Unusable(head)
}

// next returns a chunk, which the caller must release. The error is io.EOF at
// the end of a sound image whose digest matches.
func (im *image) next() (chunk, error) {
	if len(im.ahead) > 0 {
		c := chunk{data: im.ahead[0]}
		im.ahead[0], im.ahead = nil, im.ahead[1:]
		return c, nil
	}
	if im.decoder == nil {
		return im.served.next()
	}
	if im.end != nil {
		return chunk{}, im.end
	}
	buffer, filled := <-im.buffers, 0
	// io.ReadFull cannot distinguish the end of a stream from a truncated one.
	for filled < len(buffer) && im.end == nil {
		n, err := im.decoder.Read(buffer[filled:])
		if filled += n; err != nil {
			im.end = im.explain(err)
		}
	}
	if filled == 0 {
		return chunk{}, im.end
	}
	return chunk{buffer[:filled], im.buffers}, nil
}

// explain finds out why a decoder stopped. It reads the rest of the download, because only
// the digest distinguishes a bad download from a bad file.
func (im *image) explain(err error) error {
	if needsLargerWindow(err) {
		return fmt.Errorf("the image's %s stream needs a window of more than %d MiB; compress it again with a smaller window or dictionary",
			im.compression, maxWindow>>20)
	}
	if end := im.served.drain(); !errors.Is(end, io.EOF) || errors.Is(err, io.EOF) {
		return end
	}
	return fmt.Errorf("the image's %s stream is cut short or corrupt, although its digest matches: %w; compress it again", im.compression, err)
}

// progress gives the percentage of the download, unless the decompressed size is known.
func (im *image) progress(written int64) string {
	if im.whole != nil {
		return progress(written, im.minSize)
	}
	if im.served.size <= 0 {
		return fmt.Sprintf("%d MiB", written>>20)
	}
	return fmt.Sprintf("%d MiB (%d%%)", written>>20, 100*(im.served.taken-int64(len(im.served.unread)))/im.served.size)
}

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
	{"bzip2", magic("BZh"), func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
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
