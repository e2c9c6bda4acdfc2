package uefi_test

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

const (
	global     = "-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	attributes = "\x07\x00\x00\x00"
)

type values = map[string]string

func firmware(t *testing.T, variables values) uefi.Variables {
	t.Helper()
	files := values{}
	for name, value := range variables {
		files[name+global] = attributes + value
	}
	return uefi.Variables(disktest.Tree(t, files))
}

func stored(t *testing.T, v uefi.Variables) values {
	t.Helper()
	files, err := os.ReadDir(string(v))
	require.NoError(t, err)
	found := values{}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), "-")
		value, ok := strings.CutPrefix(string(disktest.Content(t, filepath.Join(string(v), file.Name()))), attributes)
		require.True(t, ok, name)
		found[name] = value
	}
	return found
}

// wide returns ASCII as UEFI stores text.
func wide(text string) string {
	return strings.Join(strings.Split(text+"\x00", ""), "\x00") + "\x00"
}

func labelled(label string) string {
	return "\x01\x00\x00\x00\x04\x00" + wide(label) + "\x7f\xff\x04\x00"
}

func TestTheEntryNamesThePartitionAndTheFile(t *testing.T) {
	for drive, image := range map[string][]byte{
		// The partition's number, start, size and signature, and the kind of table.
		"01000000 0008000000000000 0010000000000000 67452301ab89ef4d8123456789abcdef 0202": gptImage(t, disktest.FallbackLoader),
		"02000000 0010000000000000 0010000000000000 44332211000000000000000000000000 0101": mbrImage(t),
	} {
		node, err := hex.DecodeString("04012a00" + strings.ReplaceAll(drive, " ", ""))
		require.NoError(t, err)
		v := firmware(t, nil)
		_, err = v.PutFirst(find(t, image))
		require.NoError(t, err)
		assert.Equal(t, values{
			"Boot0000":  "\x01\x00\x00\x00\x5e\x00" + wide("Beskar7") + string(node) + "\x04\x04\x30\x00" + wide(fallback) + "\x7f\xff\x04\x00",
			"BootOrder": "\x00\x00",
		}, stored(t, v))
	}
}

func TestOtherEntriesKeepTheirNumbersAndOrder(t *testing.T) {
	before := values{
		"Boot0000": labelled("Setup"), "Boot0001": labelled("Beskar7 rescue"), "Boot0003": "", "BootCurrent": "\x01\x00",
		"BootOrder": "\x02\x00\x01\x00\x00\x00",
	}
	v, loader := firmware(t, before), find(t, gptImage(t, disktest.FallbackLoader))
	for range 2 {
		entry, err := v.PutFirst(loader)
		require.NoError(t, err)
		assert.Equal(t, "Boot0004", entry.String())
		after := stored(t, v)
		assert.Contains(t, after["Boot0004"], wide(fallback))
		before["Boot0004"], before["BootOrder"] = after["Boot0004"], "\x04\x00\x02\x00\x01\x00\x00\x00"
		assert.Equal(t, before, after)
	}
}

func TestEarlierRunsLeaveNoEntriesBehind(t *testing.T) {
	v := firmware(t, values{
		"Boot0001": labelled("PXE"), "Boot000A": labelled("Beskar7"), "Boot00B0": labelled("Beskar7"),
		"BootOrder": "\x01\x00\xb0\x00\x0a\x00",
	})
	_, err := v.PutFirst(find(t, gptImage(t, disktest.FallbackLoader)))
	require.NoError(t, err)
	after := stored(t, v)
	assert.Equal(t, "\x0a\x00\x01\x00", after["BootOrder"])
	assert.Contains(t, after["Boot000A"], wide(fallback))
	assert.NotContains(t, after, "Boot00B0")
}

func TestABootOrderThatCannotBeReadIsNotReplaced(t *testing.T) {
	v := firmware(t, nil)
	require.NoError(t, os.Mkdir(filepath.Join(string(v), "BootOrder"+global), 0o755))
	_, err := v.PutFirst(find(t, gptImage(t, disktest.FallbackLoader)))
	require.ErrorContains(t, err, "BootOrder")
	assert.NoFileExists(t, filepath.Join(string(v), "Boot0000"+global))
}

func TestIPXEIsToldOfTheLatestPartitionOnly(t *testing.T) {
	v, inMBR := firmware(t, nil), find(t, mbrImage(t))
	require.NoError(t, v.SetBootPartition(inMBR))
	require.NoError(t, v.SetBootPartition(find(t, gptImage(t, disktest.FallbackLoader))))
	assert.Equal(t, values{"Beskar7Partition": disktest.ESPGUID}, stored(t, v))
	require.NoError(t, v.SetBootPartition(inMBR))
	assert.Empty(t, stored(t, v))
}
