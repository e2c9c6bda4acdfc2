package deploy

import (
	"unsafe"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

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
	memory := make([]byte, poolSize*chunkSize+pageSize)
	memory = memory[-uintptr(unsafe.Pointer(&memory[0]))%pageSize:]
	p := make(pool, poolSize)
	for i := range poolSize {
		p <- memory[i*chunkSize:][:chunkSize]
	}
	return p
}
