package sim

import (
	"context"
	"path"
	"slices"
	"sync/atomic"

	"github.com/beskar7-lab/beskar7/api/wire"
)

const dataDiskName, dataDiskContents = "vdb", "vfat DATA"

// DataDisk is as vms.DataDisk.
type DataDisk struct {
	server  *Server
	written atomic.Bool
}

// AddDataDisk gives the server a second, smaller disk, which its inspector reports as
// holding a file system.
func (s *Server) AddDataDisk() *DataDisk {
	d := &DataDisk{server: s}
	s.data.Store(d)
	return d
}

func (d *DataDisk) Intact(context.Context) (bool, error) { return !d.written.Load(), nil }

func (d *DataDisk) Remove(context.Context) error {
	d.server.data.CompareAndSwap(d, nil)
	return nil
}

// namedDataDisk returns the data disk if the provider has asked for it. Like the real
// inspector, the simulated one takes it in no other case.
func (s *Server) namedDataDisk(params wire.Params) *DataDisk {
	name := params.Disk
	if params.DiskHints != nil {
		name = params.DiskHints.DeviceName
	}
	if path.Base(name) != dataDiskName {
		return nil
	}
	return s.data.Load()
}

// addDataDiskTo completes the inspector's report.
func (s *Server) addDataDiskTo(report *wire.Report, params wire.Params) {
	if s.data.Load() == nil {
		return
	}
	s.config.Console.Println("inspector: found " + dataDiskName + ": " + dataDiskContents)
	report.Disks = slices.Concat(report.Disks, []wire.Disk{{Name: dataDiskName, SizeGB: report.Disks[0].SizeGB / 2, Contents: dataDiskContents}})
	if s.namedDataDisk(params) != nil {
		report.TargetDisk = dataDiskName
	}
}
