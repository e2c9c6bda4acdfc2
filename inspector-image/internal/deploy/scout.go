package deploy

import (
	"errors"
	"slices"
)

// scoutChunks is how much of an image is kept in memory while it is read ahead.
const scoutChunks = 32

// errOutOfSight is the error for a part of the image that a scout cannot show.
var errOutOfSight = errors.New("that part of the image is not at hand")

// scout reads parts of an image that is not being written yet. It keeps the last
// chunks, so an image need not be downloaded again if its start tells enough.
type scout struct {
	image *image
	// kept are the chunks from number first on. There are at most room.
	kept  [][]byte
	first int64
	room  int
	// near keeps the scout from going so far that it loses the image's start.
	near bool
	// missed is set once it has been asked for a part that is out of sight.
	missed bool
	// end is what followed the last chunk.
	end error
}

func newScout(im *image, room int) *scout {
	return &scout{image: im, kept: [][]byte{im.head}, room: room}
}

func (s *scout) ReadAt(p []byte, at int64) (n int, err error) {
	for n < len(p) {
		offset := at + int64(n)
		data, err := s.chunk(offset / chunkSize)
		if err == nil && offset%chunkSize >= int64(len(data)) {
			_, err = s.chunk(offset/chunkSize + 1) // Only the last is short, so this is the end.
		}
		if err != nil {
			return n, err
		}
		n += copy(p[n:], data[offset%chunkSize:])
	}
	return n, nil
}

func (s *scout) chunk(number int64) ([]byte, error) {
	if number < s.first || s.near && number >= s.first+int64(s.room) {
		s.missed = true
		return nil, errOutOfSight
	}
	for s.end == nil && number >= s.first+int64(len(s.kept)) {
		var c chunk
		if c, s.end = s.image.next(); s.end != nil {
			break
		}
		var buffer []byte
		if len(s.kept) == s.room {
			if s.first > 0 { // The first is the image's head, which is still needed.
				buffer = s.kept[0][:0]
			}
			s.kept, s.first = slices.Delete(s.kept, 0, 1), s.first+1
		}
		s.kept = append(s.kept, append(buffer, c.data...))
		c.release()
	}
	if number >= s.first+int64(len(s.kept)) {
		return nil, s.end
	}
	return s.kept[number-s.first], nil
}

// putBack lets the image go on after its head, unless a part of it has been lost.
func (s *scout) putBack() bool {
	s.image.ahead = s.kept[1:]
	return s.first == 0
}
