package ramdisk

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOrdinaryProcessGetsNoSystem(t *testing.T) {
	system, err := Start()
	assert.ErrorIs(t, err, ErrNotInit)
	assert.Nil(t, system)
}

func TestDriversAreLoadedForThePresentDevices(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		ModuleIndex: {Data: []byte(`broken drives pci:v0001*
virtio_pci needs ring
virtio_pci drives pci:v1AF4d*
virtio_net needs ring
virtio_net needs failover
virtio_net drives virtio:d0[1-2]v*
e1000 drives pci:v8086*
quirk drives dmi*:pnServer*:*
`)},
		"sys/bus/pci/devices/0/modalias":    {Data: []byte("pci:v0001d0001\n")},
		"sys/bus/pci/devices/1/modalias":    {Data: []byte("pci:v1AF4d1000\n")},
		"sys/bus/pci/devices/2/modalias":    {Data: []byte("pci:v1AF4d1001\n")},
		"sys/bus/system/devices/0/modalias": {Data: []byte("dmi:bd01/02/2020:pnServer1:\n")},
	}))
	var inserted []string
	d, err := readDrivers(root, func(path string) error {
		name := strings.TrimSuffix(filepath.Base(path), ".ko")
		inserted = append(inserted, name)
		switch name {
		case "broken":
			return errors.New("no such device")
		case "virtio_pci": // It reveals a device behind it.
			return os.CopyFS(root, fstest.MapFS{"sys/bus/virtio/devices/0/modalias": {Data: []byte("virtio:d01v1AF4\n")}})
		}
		return nil
	})
	require.NoError(t, err)

	assert.EqualError(t, d.loadForDevices(), "loading driver broken: no such device")
	assert.Equal(t, []string{"broken", "ring", "virtio_pci", "quirk", "failover", "virtio_net"}, inserted)
}

func TestOnlyAPressOfThePowerKeyCounts(t *testing.T) {
	event := func(kind, code, value byte) []byte {
		return append(make([]byte, 16), kind, 0, code, 0, value, 0, 0, 0)
	}
	others := slices.Concat(event(0, 116, 1), event(1, 142, 1), event(1, 116, 0))
	assert.False(t, awaitPress(bytes.NewReader(others)))
	assert.True(t, awaitPress(bytes.NewReader(slices.Concat(others, event(1, 116, 1)))))
}

func TestEveryTerminalGetsOneHarmlessLine(t *testing.T) {
	var console Console
	for range 3 {
		terminal, err := os.CreateTemp(t.TempDir(), "")
		require.NoError(t, err)
		defer terminal.Close()
		console.terminals = append(console.terminals, terminal)
	}
	require.NoError(t, console.terminals[0].Close(), "a dead terminal must not silence the others")

	console.Println("größe\t1\n\x1b[2J\r\x00\u009b\u202e\xff.")
	for _, terminal := range console.terminals[1:] {
		shown, err := os.ReadFile(terminal.Name())
		require.NoError(t, err)
		assert.Equal(t, "größe 1 ?[2J?????.\n", string(shown))
	}
}
