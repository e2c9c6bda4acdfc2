package deploy

import (
	"errors"
	"slices"
)

// defaultProbeChunks is how much of an image is kept in memory while it is read ahead.
const defaultProbeChunks = 32

// errNotBuffered is returned for a part of the image that is outside the probe's buffer.
var errNotBuffered = errors.New("that part of the image is not buffered")

// probe reads parts of an image before it is written. It buffers the latest chunks, so the
// image need not be downloaded again if its start answers every check.
type probe struct {
	image *image
	// kept are the chunks from number first on. There are at most capacity of them.
	kept     [][]byte
	first    int64
	capacity int
	// keepStart stops the probe from reading so far that it drops the image's start.
	keepStart bool
	// missed is set once a read has failed with errNotBuffered.
	missed bool
	// end is what followed the last chunk.
	end error
}

func (p *probe) ReadAt(buf []byte, at int64) (n int, err error) {
	for n < len(buf) {
		offset := at + int64(n)
		data, err := p.chunk(offset / chunkSize)
		if err == nil && offset%chunkSize >= int64(len(data)) {
			_, err = p.chunk(offset/chunkSize + 1) // Only the last is short, so this is the end.
		}
		if err != nil {
			return n, err
		}
		n += copy(buf[n:], data[offset%chunkSize:])
	}
	return n, nil
}

func (p *probe) chunk(number int64) ([]byte, error) {
	if number < p.first || p.keepStart && number >= p.first+int64(p.capacity) {
		p.missed = true
		return nil, errNotBuffered
	}
	for p.end == nil && number >= p.first+int64(len(p.kept)) {
		var c chunk
		if c, p.end = p.image.next(); p.end != nil {
			break
		}
		var buffer []byte
		if len(p.kept) == p.capacity {
			if p.first > 0 { // The first is the image's head, which is still needed.
				buffer = p.kept[0][:0]
			}
			p.kept, p.first = slices.Delete(p.kept, 0, 1), p.first+1
		}
		p.kept = append(p.kept, append(buffer, c.data...))
		c.release()
	}
	if number >= p.first+int64(len(p.kept)) {
		return nil, p.end
	}
	return p.kept[number-p.first], nil
}

// putBack returns the chunks to the image, and reports whether none was dropped.
func (p *probe) putBack() bool {
	p.image.ahead = p.kept[1:]
	return p.first == 0
}
