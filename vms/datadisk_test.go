package vms

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

func TestADataDiskHoldsAFileAndShowsAnyChange(t *testing.T) {
	d := &DataDisk{disk: hypervisor.Disk{Path: filepath.Join(t.TempDir(), "data.raw"), Bytes: 512 << 20}}
	require.NoError(t, d.format(t.Context()))
	disk, err := os.OpenFile(d.disk.Path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer disk.Close()

	system, err := fat32.Read(file.New(disk, true), d.disk.Bytes, 0, sectorSize)
	require.NoError(t, err)
	ledger, err := fs.ReadFile(system, "LEDGER.TXT")
	require.NoError(t, err)
	assert.Equal(t, "This is the only copy.\n", string(ledger))
	intact, err := d.Intact(t.Context())
	require.NoError(t, err)
	assert.True(t, intact)

	_, err = disk.WriteAt([]byte{1}, d.disk.Bytes-1)
	require.NoError(t, err)
	intact, err = d.Intact(t.Context())
	require.NoError(t, err)
	assert.False(t, intact)
}
