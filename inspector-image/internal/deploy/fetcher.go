package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/internal/imagedigest"
)

// fetcher yields the bytes as served. Goroutines download and hash them ahead of the
// reader. It ends with io.EOF only if the digest matches.
type fetcher struct {
	parts chan part
	// end is set before parts is closed.
	end error

	// taken counts the bytes passed on, of size, which is -1 if unknown.
	taken, size int64
	// current is the chunk that Read is at, and unread is the rest of it.
	current chunk
	unread  []byte
}

type part struct {
	chunk
	size int64
}

// startFetcher owns image until the fetcher has ended. It downloads at most limit bytes.
func startFetcher(ctx context.Context, image *download, digest string, limit int64) *fetcher {
	f := &fetcher{parts: make(chan part, poolSize)}
	go func() {
		defer close(f.parts)
		f.end = f.fetch(ctx, image, digest, limit)
	}()
	return f
}

// fetch hashes each chunk while the next ones are downloaded.
func (f *fetcher) fetch(ctx context.Context, image *download, digest string, limit int64) error {
	sum, err := imagedigest.Like(digest)
	if err != nil {
		return err
	}
	received := make(chan part, poolSize)
	go func() {
		defer close(received)
		err = receive(ctx, image, limit, received)
	}()
	for p := range received {
		sum.Write(p.data)
		f.parts <- p
	}
	if err != nil {
		return err
	}
	if got := sum.String(); !strings.EqualFold(got, digest) {
		return fmt.Errorf("%w: the %d bytes served have %s; correct the image or targetImageDigest", errDigest, image.offset, got)
	}
	return io.EOF
}

// receive sends the image's chunks to parts.
func receive(ctx context.Context, image *download, limit int64, parts chan<- part) error {
	buffers := newPool()
	for !image.ended {
		if image.offset > limit {
			return fmt.Errorf("the download has passed %d MiB, which is more than the disk holds; use another image or targetDisk", limit>>20)
		}
		select {
		case <-ctx.Done():
			return fetchError(context.Cause(ctx))
		case buffer := <-buffers:
			data, err := image.fill(ctx, buffer)
			if err != nil {
				return err
			}
			if len(data) > 0 {
				parts <- part{chunk{data, buffers}, image.size}
			}
		}
	}
	return nil
}

var errDigest = errors.New("image digest mismatch")

// next returns a chunk, which the caller must release, or the error that ended the download.
func (f *fetcher) next() (chunk, error) {
	if c := f.current; c.data != nil {
		f.current, f.unread = chunk{}, nil
		return c, nil
	}
	p, ok := <-f.parts
	if !ok {
		return chunk{}, f.end
	}
	f.taken, f.size = f.taken+int64(len(p.data)), p.size
	return p.chunk, nil
}

// peek returns the bytes that come next, and leaves them there.
func (f *fetcher) peek() (_ []byte, err error) {
	if len(f.unread) == 0 {
		f.current.release()
		f.current = chunk{}
		f.current, err = f.next()
		f.unread = f.current.data
	}
	return f.unread, err
}

func (f *fetcher) Read(p []byte) (int, error) {
	data, err := f.peek()
	n := copy(p, data)
	f.unread = data[n:]
	return n, err
}

// drain discards the remaining chunks, and returns the error that ended the download.
func (f *fetcher) drain() error {
	for {
		c, err := f.next()
		if err != nil {
			return err
		}
		c.release()
	}
}

const (
	// chunkSize is the unit in which an image is passed on. Its first chunk is the
	// head, which holds the partition table.
	chunkSize = partition.Alignment
	// poolSize is how many chunks one stage may be ahead of the next.
	poolSize = 4
	// pageSize is the alignment in memory that a direct write needs.
	pageSize = 4096
)

// chunk is a part of a stream. Only the last is shorter than chunkSize.
type chunk struct {
	data []byte
	pool pool
}

// release gives the chunk's memory back.
func (c chunk) release() {
	if c.pool != nil {
		c.pool <- c.data[:chunkSize]
	}
}

// pool lends a fixed number of buffers.
type pool chan []byte

func newPool() pool {
	memory := aligned(poolSize * chunkSize)
	p := make(pool, poolSize)
	for i := range poolSize {
		p <- memory[i*chunkSize:][:chunkSize]
	}
	return p
}

// aligned returns memory that suits direct I/O.
func aligned(size int) []byte {
	memory := make([]byte, size+pageSize)
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%pageSize:][:size]
}
