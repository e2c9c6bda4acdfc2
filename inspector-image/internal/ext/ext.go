// Package ext reads a small file of an ext2, ext3 or ext4 file system. A mount
// could change the file system, which may be someone else's.
//
// The reader of go-diskfs v1.9.4 fails on five of eight variants that mke2fs makes:
// it refuses ext2, ext3, and ext4 without metadata_csum or with 128-byte inodes, and
// panics on inline_data. An install on any of those would not be recognised.
package ext

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"strings"
)

const (
	rootInode = 2
	// maxBlocks limits how much of a file or directory is read. An inode points to this many
	// blocks directly.
	maxBlocks = 12

	feature64Bit = 0x80
	flagExtents  = 0x80000
	flagInline   = 0x10000000
)

var (
	order      = binary.LittleEndian
	errDamaged = errors.New("the ext file system is damaged")
)

type fileSystem struct {
	volume io.ReaderAt
	// groups is the offset of the descriptors of the block groups.
	blockSize, groups, descriptorSize, inodesInGroup, inodeSize int64
}

// ReadFile returns the start of the file with a path such as "directory/name".
func ReadFile(volume io.ReaderAt, path string) ([]byte, error) {
	s, err := open(volume)
	if err != nil {
		return nil, err
	}
	content, err := s.content(rootInode)
	for name := range strings.SplitSeq(path, "/") {
		if err != nil {
			break
		}
		inode := lookUp(content, name)
		if inode == 0 {
			return nil, fs.ErrNotExist
		}
		content, err = s.content(inode)
	}
	return content, err
}

func open(volume io.ReaderAt) (fileSystem, error) {
	s := fileSystem{volume: volume, descriptorSize: 32, inodeSize: 128}
	super, err := s.read(1024, 256)
	if err != nil {
		return s, err
	}
	s.blockSize, s.inodesInGroup = 1024<<min(u32(super, 24), 6), u32(super, 40)
	s.groups = (u32(super, 20) + 1) * s.blockSize
	if revision := u32(super, 76); revision > 0 {
		s.inodeSize = u16(super, 88)
	}
	if u32(super, 96)&feature64Bit != 0 {
		s.descriptorSize = u16(super, 254)
	}
	if u16(super, 56) != 0xef53 || s.inodesInGroup == 0 {
		return s, errDamaged
	}
	return s, nil
}

func (s fileSystem) content(number int64) ([]byte, error) {
	const isDirectory, parentSize = 0x4000, 4
	descriptor, err := s.read(s.groups+(number-1)/s.inodesInGroup*s.descriptorSize, 32)
	if err != nil {
		return nil, err
	}
	inode, err := s.read(u32(descriptor, 8)*s.blockSize+(number-1)%s.inodesInGroup*s.inodeSize, 128)
	if err != nil {
		return nil, err
	}
	size, flags, blockMap := u32(inode, 4), u32(inode, 32), inode[40:100]
	switch {
	case flags&flagInline != 0 && u16(inode, 0)&isDirectory != 0:
		return blockMap[parentSize:], nil
	case flags&flagInline != 0:
		return blockMap[:min(size, int64(len(blockMap)))], nil
	}
	var content []byte
	for _, block := range blocks(blockMap, flags&flagExtents != 0) {
		data, err := s.read(block*s.blockSize, s.blockSize)
		if err != nil {
			return nil, err
		}
		content = append(content, data...)
	}
	return content[:min(size, int64(len(content)))], nil
}

// blocks lists the first blocks of a file. A small file needs no tree of extents.
func blocks(blockMap []byte, extents bool) (list []int64) {
	const extentSize, extentsInInode = 12, 4
	if !extents {
		for i := 0; i < maxBlocks && u32(blockMap, 4*i) != 0; i++ {
			list = append(list, u32(blockMap, 4*i))
		}
		return list
	}
	if depth := u16(blockMap, 6); depth != 0 {
		return nil
	}
	for i := range min(u16(blockMap, 2), extentsInInode) {
		extent := blockMap[(i+1)*extentSize:]
		for n := int64(0); n < u16(extent, 4) && len(list) < maxBlocks; n++ {
			list = append(list, u32(extent, 8)+n)
		}
	}
	return list
}

// lookUp returns the inode of a name in a directory, or 0.
func lookUp(directory []byte, name string) int64 {
	const header = 8
	for len(directory) >= header {
		size, nameEnd := u16(directory, 4), header+int64(directory[6])
		if size < nameEnd || size > int64(len(directory)) {
			break
		}
		if inode := u32(directory, 0); inode != 0 && string(directory[header:nameEnd]) == name {
			return inode
		}
		directory = directory[size:]
	}
	return 0
}

func (s fileSystem) read(offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(io.NewSectionReader(s.volume, offset, size), data)
	return data, err
}

func u16(data []byte, at int) int64 { return int64(order.Uint16(data[at:])) }
func u32(data []byte, at int) int64 { return int64(order.Uint32(data[at:])) }
