package vms

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	sectorSize = 512
	// sumBlock divides the size of every disk.
	sumBlock = 64 << 10
)

// DiskContent is what a disk holds, as read from outside the server.
type DiskContent struct {
	// Checksum is the same for two disks only if their bytes are. It is not the
	// SHA-256 of those bytes, which would mean reading all the empty space.
	Checksum string
	// Bootable says that firmware would find something: a boot sector's signature,
	// or either header of a GPT.
	Bootable bool
}

// ReadDisk reads the server's first disk.
func (s *Server) ReadDisk(ctx context.Context) (DiskContent, error) {
	return s.ReadNthDisk(ctx, 0)
}

// ReadNthDisk reads the disk at an index of Spec.Disks.
func (s *Server) ReadNthDisk(ctx context.Context, index int) (DiskContent, error) {
	if index < 0 || index >= len(s.disks) {
		return DiskContent{}, fmt.Errorf("the server has no disk %d; choose from 0 to %d", index, len(s.disks)-1)
	}
	return readDisk(ctx, s.disks[index].Path)
}

func readDisk(ctx context.Context, path string) (content DiskContent, err error) {
	disk, err := os.Open(path)
	if err != nil {
		return content, err
	}
	defer disk.Close()
	size, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return content, err
	}
	for offset, signature := range map[int64]string{sectorSize - 2: "\x55\xaa", sectorSize: "EFI PART", size - sectorSize: "EFI PART"} {
		found := make([]byte, len(signature))
		if _, err := disk.ReadAt(found, offset); err != nil {
			return content, err
		}
		content.Bootable = content.Bootable || string(found) == signature
	}
	content.Checksum, err = checksum(ctx, disk)
	return content, err
}

// checksum hashes each block that is not all zeros, with its place.
func checksum(ctx context.Context, disk *os.File) (string, error) {
	sum, block, zeros := sha256.New(), make([]byte, sumBlock), make([]byte, sumBlock)
	for offset := int64(0); ctx.Err() == nil; offset += sumBlock {
		data, err := disk.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return hex.EncodeToString(sum.Sum(nil)), nil
		} else if err != nil {
			return "", err
		}
		offset = data - data%sumBlock
		if _, err := disk.ReadAt(block, offset); err != nil {
			return "", err
		}
		if !bytes.Equal(block, zeros) {
			sum.Write(binary.BigEndian.AppendUint64(nil, uint64(offset)))
			sum.Write(block)
		}
	}
	return "", context.Cause(ctx)
}
