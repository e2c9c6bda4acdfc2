package vms

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat32"

	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

// maxDataDisk keeps the tables of its file system small.
const maxDataDisk = 4 << 30

// DataDisk is a disk that holds user data, which provisioning must not touch.
type DataDisk struct {
	server   *Server
	disk     hypervisor.Disk
	checksum string
}

// AddDataDisk gives the server one more virtio disk, from its next power-on. It is
// smaller than any other, and holds a FAT32 file system labelled DATA. A server can
// have one at a time.
func (s *Server) AddDataDisk(ctx context.Context) (*DataDisk, error) {
	if len(s.disks) == MaxDisks {
		return nil, fmt.Errorf("the server has %d disks, and no room for another; choose one with fewer", MaxDisks)
	}
	smallest := slices.MinFunc(s.disks, func(a, b hypervisor.Disk) int { return int(a.Bytes - b.Bytes) })
	d := &DataDisk{server: s, disk: hypervisor.Disk{
		Path: filepath.Join(filepath.Dir(smallest.Path), "data.raw"), Bytes: min(smallest.Bytes/2, maxDataDisk),
	}}
	if err := d.format(ctx); err != nil {
		return nil, fmt.Errorf("making a data disk: %w", err)
	}
	if err := s.domain.AttachDisk(ctx, d.disk, len(s.disks)); err != nil {
		return nil, errors.Join(err, os.Remove(d.disk.Path))
	}
	return d, nil
}

func (d *DataDisk) format(ctx context.Context) error {
	disk, err := os.OpenFile(d.disk.Path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer disk.Close()
	if err := disk.Truncate(d.disk.Bytes); err != nil {
		return err
	}
	system, err := fat32.Create(file.New(disk, false), d.disk.Bytes, 0, sectorSize, "DATA", false)
	if err != nil {
		return err
	}
	ledger, err := system.OpenFile("/LEDGER.TXT", os.O_CREATE|os.O_RDWR)
	if err != nil {
		return err
	}
	if _, err := ledger.Write([]byte("This is the only copy.\n")); err != nil {
		return err
	}
	d.checksum, err = checksum(ctx, disk)
	return errors.Join(err, ledger.Close())
}

// Intact reports whether every byte of the disk is as it was made.
func (d *DataDisk) Intact(ctx context.Context) (bool, error) {
	content, err := readDisk(ctx, d.disk.Path)
	return content.Checksum == d.checksum, err
}

// Remove deletes the disk. A server that is running keeps it until it is off.
func (d *DataDisk) Remove(ctx context.Context) error {
	if err := d.server.domain.DetachDisk(ctx, d.disk, len(d.server.disks)); err != nil {
		return err
	}
	return os.Remove(d.disk.Path)
}
