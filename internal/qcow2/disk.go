package qcow2

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

// maxWorkers bounds the memory of Open, at about 8 MiB for each.
const maxWorkers = 4

// Disk is the disk in a file. It is not safe for concurrent use.
type Disk struct {
	tables
	// kept are the numbers of the clusters that lie unpacked in spare, in the same order.
	kept     []int64
	spare    []byte
	unpacker unpacker
	// unpacked is the number of the cluster that unpacker holds, or -1.
	unpacked int64
}

// Open checks a whole file, and unpacks each compressed cluster once. So no read
// of the disk fails later, when a part of it has been written somewhere.
// The disk keeps as many of those clusters in spare as fit, and unpacks the others again.
func Open(ctx context.Context, file, spare []byte) (*Disk, error) {
	header, err := ParseHeader(file)
	if err != nil {
		return nil, err
	}
	t := tables{Header: header, file: file}
	if t.l1, err = t.aligned("the L1 table", t.l1Offset, t.l1Entries()*entrySize); err != nil {
		return nil, err
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	d := &Disk{tables: t, spare: spare, unpacker: unpacker{header: header}, unpacked: -1}
	if err := d.unpackAll(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// unpackAll has its workers take the compressed clusters in turn.
func (d *Disk) unpackAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	workers, slots := min(runtime.GOMAXPROCS(0), maxWorkers), len(d.spare)/int(d.clusterSize())
	for worker := range workers {
		group.Go(func() error {
			u, index := unpacker{header: d.Header}, -1
			return d.walk(func(number int64, c cluster) error {
				if !c.compressed {
					return context.Cause(ctx)
				}
				if index++; index < slots && worker == 0 {
					d.kept = append(d.kept, number)
				}
				if index%workers == worker {
					if err := u.unpack(number, c.data); err != nil {
						return err
					}
					if index < slots {
						copy(d.slot(index), u.content)
					}
				}
				return context.Cause(ctx)
			})
		})
	}
	return group.Wait()
}

func (d *Disk) slot(index int) []byte {
	return d.spare[int64(index)*d.clusterSize():][:d.clusterSize()]
}

// ReadAt gives zeros for what the file has not allocated.
func (d *Disk) ReadAt(p []byte, at int64) (n int, err error) {
	if at < 0 {
		return 0, fs.ErrInvalid
	}
	for n < len(p) {
		if at >= d.Size {
			return n, io.EOF
		}
		number, within := at/d.clusterSize(), at%d.clusterSize()
		part := p[n:][:min(int64(len(p)-n), d.clusterSize()-within, d.Size-at)]
		data, err := d.content(number)
		if err != nil {
			return n, err
		}
		if data == nil {
			clear(part)
		} else {
			copy(part, data[within:])
		}
		n, at = n+len(part), at+int64(len(part))
	}
	return n, nil
}

func (d *Disk) content(number int64) ([]byte, error) {
	c, err := d.cluster(number)
	if !c.compressed {
		return c.data, err
	}
	if index, found := slices.BinarySearch(d.kept, number); found {
		return d.slot(index), nil
	}
	if d.unpacked != number {
		d.unpacked = -1
		if err := d.unpacker.unpack(number, c.data); err != nil {
			return nil, err
		}
		d.unpacked = number
	}
	return d.unpacker.content, nil
}

// unpacker reuses its memory from one cluster to the next.
type unpacker struct {
	header  Header
	content []byte
	packed  bytes.Reader
	deflate io.Reader
	zstd    *zstd.Decoder
}

// unpack stops after one cluster, as QEMU does, however much more the data would yield.
func (u *unpacker) unpack(number int64, data []byte) error {
	if u.content == nil {
		u.content = make([]byte, u.header.clusterSize())
	}
	u.packed.Reset(data)
	decoder, err := u.decoder()
	if err == nil {
		_, err = io.ReadFull(decoder, u.content)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // A caller would take io.EOF for the end of the disk.
	}
	if err != nil {
		return damaged("the cluster at byte %d of its disk does not unpack: %w", number*u.header.clusterSize(), err)
	}
	return nil
}

func (u *unpacker) decoder() (_ io.Reader, err error) {
	switch {
	case u.zstd != nil:
		return u.zstd, u.zstd.Reset(&u.packed)
	case u.deflate != nil:
		return u.deflate, u.deflate.(flate.Resetter).Reset(&u.packed, nil)
	case u.header.zstd:
		// With a concurrency of 1 it starts no goroutine, and need not be closed.
		u.zstd, err = zstd.NewReader(&u.packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<maxClusterBits))
		return u.zstd, err
	}
	u.deflate = flate.NewReader(&u.packed)
	return u.deflate, nil
}
