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

const index = `sd_mod drives scsi:t-0x00*
usb_storage drives usb:*ic08*
mmc_block drives mmc:block
ext4 needs jbd2
ext4 wants crc32c_intel
ext4 drives fs-ext3
broken drives pci:v0001*
virtio_pci needs ring
virtio_pci drives pci:v1AF4d*
virtio_net needs ring
virtio_net needs failover
virtio_net drives virtio:d0[1-2]v*
e1000 drives pci:v8086*
quirk drives dmi*:pnServer*:*
`

// moduleTree returns a ramdisk's root, and an insert that records its modules.
func moduleTree(t *testing.T) (root string, insert func(string) error, inserted *[]string) {
	t.Helper()
	root, inserted = t.TempDir(), new([]string)
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		ModuleIndex:                    {Data: []byte(index)},
		ModuleDir + "/crc32c_intel.ko": {},
		ModuleDir + "/ext4.ko":         {},
	}))
	return root, func(path string) error {
		name := strings.TrimSuffix(filepath.Base(path), ".ko")
		*inserted = append(*inserted, name)
		switch name {
		case "broken", "crc32c_intel":
			return errors.New("no such device")
		case "virtio_pci": // It reveals a device behind it.
			return os.CopyFS(root, fstest.MapFS{"sys/bus/virtio/devices/0/modalias": {Data: []byte("virtio:d01v1AF4\n")}})
		}
		return nil
	}, inserted
}

func TestDriversAreLoadedForThePresentDevices(t *testing.T) {
	root, insert, inserted := moduleTree(t)
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"sys/bus/pci/devices/0/modalias":    {Data: []byte("pci:v0001d0001\n")},
		"sys/bus/pci/devices/1/modalias":    {Data: []byte("pci:v1AF4d1000\n")},
		"sys/bus/pci/devices/2/modalias":    {Data: []byte("pci:v1AF4d1001\n")},
		"sys/bus/system/devices/0/modalias": {Data: []byte("dmi:bd01/02/2020:pnServer1:\n")},
	}))
	d, err := readDrivers(root, insert)
	require.NoError(t, err)
	assert.EqualError(t, d.loadForDevices(), "loading driver broken: no such device")
	assert.Equal(t, []string{"broken", "ring", "virtio_pci", "quirk", "failover", "virtio_net"}, *inserted)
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
