package qcow2

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"runtime"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

// maxWorkers bounds the memory of Open, at about 8 MiB for each.
const maxWorkers = 4

// Disk is the disk in a file. It is not safe for concurrent use.
type Disk struct {
	tables
	unpacker unpacker
	// unpacked is the number of the cluster that unpacker holds, or -1.
	unpacked int64
}

// Open checks a whole file, and unpacks each compressed cluster once. So no read
// of the disk fails later, when a part of it has been written somewhere.
func Open(ctx context.Context, file []byte) (*Disk, error) {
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
	group, ctx := errgroup.WithContext(ctx)
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	for worker := range workers {
		group.Go(func() error {
			u := unpacker{header: header}
			return t.walk(func(number int64, c cluster) error {
				if c.compressed && number%int64(workers) == int64(worker) {
					if err := u.unpack(number, c.data); err != nil {
						return err
					}
				}
				return context.Cause(ctx)
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return &Disk{tables: t, unpacker: unpacker{header: header}, unpacked: -1}, nil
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
