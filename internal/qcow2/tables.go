package qcow2

import "fmt"

const (
	// A file may unpack to maxRatio times its size, and freeData more. An OS unpacks to about
	// 3 times its size. Clusters that read as zeros cost nothing, and do not count.
	maxRatio = 100
	freeData = 64 << 20

	offsetMask     = 0x00ff_ffff_ffff_fe00
	flagZero       = 1
	flagCompressed = 1 << 62
	sectorSize     = 512
)

// cluster is a part of the disk as the file stores it. Without data it reads as zeros.
type cluster struct {
	data       []byte
	compressed bool
}

// tables find the clusters in a file.
type tables struct {
	Header
	file, l1 []byte
}

// walk visits each cluster that has data, in the disk's order.
func (t tables) walk(visit func(number int64, c cluster) error) error {
	var tableBytes int64
	for i := range t.l1Entries() {
		l2, err := t.l2(i)
		if err != nil {
			return err
		}
		if tableBytes += int64(len(l2)); tableBytes > int64(len(t.file)) {
			return damaged("its L2 tables are larger than the file")
		}
		first := i * t.l2Entries()
		for number := first; l2 != nil && number < min(first+t.l2Entries(), t.clusters()); number++ {
			c, err := t.cluster(number)
			if err == nil && c.data != nil {
				err = visit(number, c)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// check reads every table, and unpacks nothing.
func (t tables) check() error {
	left := freeData + maxRatio*int64(len(t.file))
	return t.walk(func(int64, cluster) error {
		if left -= t.clusterSize(); left < 0 {
			return fmt.Errorf("the qcow2 image unpacks to more than %d times its size; serve it as a raw image", maxRatio)
		}
		return nil
	})
}

// l2 returns nil for a table that is not allocated.
func (t tables) l2(index int64) ([]byte, error) {
	offset := order.Uint64(t.l1[index*entrySize:]) & offsetMask
	if offset == 0 {
		return nil, nil
	}
	return t.aligned("an L2 table", offset, t.clusterSize())
}

func (t tables) cluster(number int64) (cluster, error) {
	l2, err := t.l2(number / t.l2Entries())
	if l2 == nil {
		return cluster{}, err
	}
	switch entry := order.Uint64(l2[number%t.l2Entries()*entrySize:]); {
	case entry&flagCompressed != 0:
		sizeBits := t.clusterBits - 8
		offsetBits := 62 - sizeBits
		offset, moreSectors := entry&(1<<offsetBits-1), entry>>offsetBits&(1<<sizeBits-1)
		if offset >= uint64(len(t.file)) {
			return cluster{}, damaged("a cluster lies beyond the end of the file")
		}
		// The file may end within the last sector.
		end := min((offset/sectorSize+moreSectors+1)*sectorSize, uint64(len(t.file)))
		return cluster{t.file[offset:end], true}, nil
	case entry&flagZero != 0 || entry&offsetMask == 0:
		return cluster{}, nil
	default:
		data, err := t.aligned("a cluster", entry&offsetMask, min(t.clusterSize(), t.Size-number*t.clusterSize()))
		return cluster{data: data}, err
	}
}

// aligned returns a part of the file that must start a cluster.
func (t tables) aligned(what string, offset uint64, size int64) ([]byte, error) {
	switch length := uint64(len(t.file)); {
	case offset == 0 || offset%uint64(t.clusterSize()) != 0:
		return nil, damaged("%s is misplaced", what)
	case offset > length || uint64(size) > length-offset:
		return nil, damaged("%s lies beyond the end of the file", what)
	}
	return t.file[offset:][:size], nil
}
