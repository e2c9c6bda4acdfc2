package cidata

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	backend "github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat12"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// clusterSize is also the size of the reserved area, of each table and of the
// root directory, so the layout is the same for every sector size.
const clusterSize = 4096

// fileTime is the earliest that FAT can store. The host's clock may be wrong.
var fileTime = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	name    string
	content []byte
}

// formatFAT returns a FAT12 volume that holds files.
//
// It writes its own boot sector, because fat12.Create of go-diskfs v1.9.4 refuses
// 4096-byte sectors, reserves no room for the fingerprints, and leaves a lost
// cluster that fsck.vfat reports.
func formatFAT(label string, sectorSize int, files []file) ([]byte, error) {
	if !slices.Contains([]int{512, 1024, 2048, clusterSize}, sectorSize) {
		return nil, fmt.Errorf("a FAT file system cannot have the disk's %d-byte sectors", sectorSize)
	}
	volume := make([]byte, Size)
	if err := writeBootSector(volume, label, sectorSize); err != nil {
		return nil, err
	}
	volume[clusterSize] = byte(fat12.MediaFixedDisk) // The first byte of the table, which Read takes as it is.
	system, err := fat12.Read(backend.New(memoryFile{bytes.NewReader(volume), volume}, false), Size, 0, 0)
	if err != nil {
		return nil, err
	}
	if err := system.SetRootDirLabel(label); err != nil {
		return nil, err
	}
	for _, f := range files {
		if dir := path.Dir(f.name); dir != "." {
			if err := system.Mkdir(dir); err != nil {
				return nil, err
			}
		}
		created, err := system.OpenFile(f.name, os.O_CREATE|os.O_RDWR)
		if err != nil {
			return nil, err
		}
		if _, err := created.Write(f.content); err != nil { // In memory, only space can run out.
			return nil, wire.CauseBootstrapData.Wrap(fmt.Errorf("%d bytes of %s do not fit in the %d MiB %s partition", len(f.content), f.name, Size>>20, label))
		}
		if err := system.Chtimes(f.name, fileTime, fileTime, fileTime); err != nil {
			return nil, err
		}
	}
	return volume, nil
}

func writeBootSector(volume []byte, label string, sectorSize int) error {
	const hardDisk, hasLabel, dirEntrySize = 0x80, 0x29, 32
	const tryNextDisk = "\xcd\x18" // INT 18h, for a BIOS that boots the volume by mistake.
	sectors := clusterSize / sectorSize
	parameters, err := (&fat12.Dos40EBPB{
		Dos331BPB: &fat12.Dos331BPB{
			Dos20BPB: &fat12.Dos20BPB{
				BytesPerSector: fat12.SectorSize(sectorSize), TotalSectors: uint16(Size / sectorSize),
				SectorsPerCluster: uint8(sectors), ReservedSectors: uint16(sectors), SectorsPerFat: uint16(sectors),
				FatCount: 2, RootDirectoryEntries: clusterSize / dirEntrySize, MediaType: uint8(fat12.MediaFixedDisk),
			},
			SectorsPerTrack: 32, Heads: 64,
		},
		DriveNumber: hardDisk, ExtBootSignature: hasLabel,
		VolumeLabel: label, FileSystemType: "FAT12",
	}).ToBytes()
	copy(volume, "\xeb\x3c\x90BESKAR7 "+string(parameters)+tryNextDisk)
	_, _ = rand.Read(volume[39:43]) // The serial number.
	copy(volume[510:], "\x55\xaa")
	return err
}

// memoryFile lets go-diskfs write to a slice.
type memoryFile struct {
	*bytes.Reader
	data []byte
}

func (memoryFile) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
func (memoryFile) Close() error               { return nil }

func (m memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > m.Size() {
		return 0, io.ErrShortWrite
	}
	return copy(m.data[offset:], p), nil
}
