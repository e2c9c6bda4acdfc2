package ramdisk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// moduleTree returns a ramdisk's root, and an insert that records its modules.
func moduleTree(t *testing.T) (root string, insert func(string) error, inserted *[]string) {
	t.Helper()
	root, inserted = t.TempDir(), new([]string)
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		ModuleIndex: {Data: []byte(`sd_mod drives scsi:t-0x00*
usb_storage drives usb:*ic08*
mmc_block drives mmc:block
ext4 needs jbd2
ext4 wants crc32c_intel
ext4 drives fs-ext3
`)},
		ModuleDir + "/crc32c_intel.ko": {},
		ModuleDir + "/ext4.ko":         {},
	}))
	return root, func(path string) error {
		name := strings.TrimSuffix(filepath.Base(path), ".ko")
		if *inserted = append(*inserted, name); name == "crc32c_intel" {
			return errors.New("no such device")
		}
		return nil
	}, inserted
}

func TestLateDevicesGetTheirDrivers(t *testing.T) {
	root, insert, inserted := moduleTree(t)
	d, err := readDrivers(root, insert)
	require.NoError(t, err)
	require.NoError(t, d.loadForDevices())
	assert.Empty(t, *inserted)

	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"sys/bus/scsi/devices/0/modalias": {Data: []byte("scsi:t-0x00\n")},
		"sys/bus/usb/devices/0/modalias":  {Data: []byte("usb:v1ic08isc06\n")},
		"sys/bus/mmc/devices/0/type":      {Data: []byte("MMC\n")},
	}))
	for range 2 {
		require.NoError(t, d.loadForDevices())
		assert.ElementsMatch(t, []string{"mmc_block", "sd_mod"}, *inserted)
	}
}

func TestTheKernelMayAskByNameOrAlias(t *testing.T) {
	for request, want := range map[string]struct {
		status   int
		inserted string
	}{
		"ext4":         {0, "crc32c_intel jbd2 ext4"},
		"fs-ext3":      {0, "crc32c_intel jbd2 ext4"},
		"crc32c-intel": {1, "crc32c_intel"},
		"fs-xfs":       {1, ""},
	} {
		root, insert, inserted := moduleTree(t)
		assert.Equal(t, want.status, modprobe(root, insert, request), request)
		assert.Equal(t, want.inserted, strings.Join(*inserted, " "), request)
	}
}
