package deploy

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/diskformat"
)

const formatRemedy = "serve a raw image of a whole disk, as it is or compressed with gzip, zstd or xz"

// image is the raw image within a feed.
type image struct {
	served *feed
	// head is the first chunk.
	head []byte
	// ahead are the chunks that a scout has read and put back.
	ahead [][]byte
	// atLeast is what is known of the size in advance.
	atLeast int64

	// These are unset for an image that is served raw.
	packing string
	decoder io.Reader
	buffers pool
	// end follows the chunks that were unpacked.
	end error
}

// openImage reads the head, and refuses other formats.
func openImage(served *feed) (*image, error) {
	start, err := served.peek()
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errDigest) {
		return nil, err
	}
	im := &image{served: served, atLeast: max(served.size, 0)}
	if packing, found := compressionOf(start); found {
		im.packing, im.atLeast, im.buffers = packing.name, zstdSize(start), newPool()
		if im.decoder, err = packing.decoder(served); err != nil {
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
		return nil, fmt.Errorf("the image, once unpacked with %s, is %s; %s", im.packing, name, formatRemedy)
	case found:
		return nil, fmt.Errorf("the image is %s; %s", name, formatRemedy)
	case im.end != nil && !errors.Is(im.end, io.EOF):
		return nil, im.end
	}
	return im, nil
}

// otherFormat names the format of data that start with head, unless they may be
// a raw image.
func otherFormat(head []byte) (name string, found bool) {
	if packing, found := compressionOf(head); found {
		return packing.name + "-compressed", true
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
	// io.ReadFull would not tell the end of a stream from a cut.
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

// explain finds the cause of a decoder's end. That takes the rest of the feed,
// since only the digest tells a bad download from a file that was made badly.
func (im *image) explain(err error) error {
	if needsLargerWindow(err) {
		return fmt.Errorf("the image's %s stream needs a window of more than %d MiB; compress it again with a smaller window or dictionary",
			im.packing, maxWindow>>20)
	}
	if end := im.served.drain(); !errors.Is(end, io.EOF) || errors.Is(err, io.EOF) {
		return end
	}
	return fmt.Errorf("the image's %s stream is cut short or corrupt, although its digest matches: %w; compress it again", im.packing, err)
}

// progress gives the share of the download, since only its size is known.
func (im *image) progress(written int64) string {
	if im.served.size <= 0 {
		return fmt.Sprintf("%d MiB", written>>20)
	}
	return fmt.Sprintf("%d MiB (%d%%)", written>>20, 100*(im.served.taken-int64(len(im.served.unread)))/im.served.size)
}
