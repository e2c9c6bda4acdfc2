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
	// Blank says that every byte is zero.
	Blank bool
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
	if content.Blank, err = isBlank(ctx, disk); err != nil {
		return content, err
	}
	content.Checksum, err = checksum(ctx, disk)
	return content, err
}

// DiskVersions returns a value for each of Spec.Disks, which changes when that disk is written to.
func (s *Server) DiskVersions() (versions []int64, _ error) {
	for _, disk := range s.disks {
		info, err := os.Stat(disk.Path)
		if err != nil {
			return nil, err
		}
		versions = append(versions, info.ModTime().UnixNano())
	}
	return versions, nil
}

// IsBlank reports whether every byte of the disk at an index of DiskVersions is zero. It
// skips the holes of the disk's file, and stops at the first data.
func (s *Server) IsBlank(ctx context.Context, index int) (bool, error) {
	disk, err := os.Open(s.disks[index].Path)
	if err != nil {
		return false, err
	}
	defer disk.Close()
	return isBlank(ctx, disk)
}

func isBlank(ctx context.Context, disk *os.File) (bool, error) {
	blank := true
	err := eachBlock(ctx, disk, func(int64, []byte) bool {
		blank = false
		return false
	})
	return blank, err
}

// checksum hashes each block that is not all zeros, with its place.
func checksum(ctx context.Context, disk *os.File) (string, error) {
	sum := sha256.New()
	err := eachBlock(ctx, disk, func(offset int64, block []byte) bool {
		sum.Write(binary.BigEndian.AppendUint64(nil, uint64(offset)))
		sum.Write(block)
		return true
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

// eachBlock gives take the blocks that are not all zeros, until it returns false.
func eachBlock(ctx context.Context, disk *os.File, take func(offset int64, block []byte) bool) error {
	block, zeros := make([]byte, sumBlock), make([]byte, sumBlock)
	for offset := int64(0); ctx.Err() == nil; offset += sumBlock {
		data, err := disk.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		} else if err != nil {
			return err
		}
		offset = data - data%sumBlock
		if _, err := disk.ReadAt(block, offset); err != nil {
			return err
		}
		if !bytes.Equal(block, zeros) && !take(offset, block) {
			return nil
		}
	}
	return context.Cause(ctx)
}
