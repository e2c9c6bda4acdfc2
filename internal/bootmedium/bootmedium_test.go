package bootmedium_test

import (
	"bytes"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/bootmedium/bootmediumtest"
	"github.com/beskar7-lab/beskar7/internal/iso9660"
)

func settings() bootmedium.Settings {
	return bootmedium.Settings{
		Params: wire.Params{
			API: "https://127.0.0.1:1", Namespace: "default", Host: "host-0", Token: "the-token", Mode: "erase",
			CA: bytes.Repeat([]byte("more than a kernel line holds "), 100),
		},
		NetworkConfig: []byte("version: 2\n"),
	}
}

func open(image []byte) (*bootmedium.Base, error) {
	return bootmedium.Open(bytes.NewReader(image), int64(len(image)))
}

func TestAMediumIsItsBaseWithTheSettings(t *testing.T) {
	image := bootmediumtest.Base(5000)
	base, err := open(image)
	require.NoError(t, err)
	medium, err := base.With(settings())
	require.NoError(t, err)

	got, err := bootmedium.Read(medium)
	require.NoError(t, err)
	assert.Equal(t, settings(), got)

	whole, err := io.ReadAll(medium)
	require.NoError(t, err)
	root, err := iso9660.Root(medium)
	require.NoError(t, err)
	start := root[bootmedium.SettingsFile].Offset
	end := start + bootmedium.SettingsSize
	assert.True(t, bytes.Equal(image[:start], whole[:start]) && bytes.Equal(image[end:], whole[end:]), "only the placeholder differs")

	again, err := base.With(settings())
	require.NoError(t, err)
	assert.NoError(t, iotest.TestReader(again, whole), "every range of a second copy is the same")

	_, err = open(whole)
	assert.ErrorIs(t, err, bootmedium.ErrNotBase, "one run's medium is no base for another")
}

func TestSettingsThatDoNotFitAreRefused(t *testing.T) {
	base, err := open(bootmediumtest.Base(0))
	require.NoError(t, err)
	large := settings()
	large.NetworkConfig = make([]byte, bootmedium.SettingsSize)
	_, err = base.With(large)
	assert.ErrorIs(t, err, bootmedium.ErrTooLarge)
}

func TestKernelArgumentsStayText(t *testing.T) {
	base, err := open(bootmediumtest.Base(0))
	require.NoError(t, err)
	with := func(args ...string) (*io.SectionReader, error) {
		s := settings()
		s.KernelArgs = args
		return base.With(s)
	}
	medium, err := with("memmap=4G$1G", "a='b';c")
	require.NoError(t, err)
	root, err := iso9660.Root(medium)
	require.NoError(t, err)
	for name, want := range map[string]string{
		bootmedium.GRUBArgsFile:     `set args='memmap=4G$1G a='\''b'\'';c'`,
		bootmedium.ISOLINUXArgsFile: `APPEND quiet memmap=4G$1G a='b';c`,
	} {
		content, err := root[name].Read(medium)
		require.NoError(t, err)
		assert.Equal(t, want, strings.TrimSpace(string(content)))
	}
	_, err = with("a\nreboot")
	assert.ErrorContains(t, err, "control character")
	_, err = with(strings.Repeat("a", 2000))
	assert.ErrorIs(t, err, bootmedium.ErrTooLarge)
}

func TestOtherImagesAreNoBase(t *testing.T) {
	image := bootmediumtest.Base(0)
	for name, other := range map[string][]byte{
		"empty":          nil,
		"a web page":     []byte(strings.Repeat("<html>", 10000)),
		"no placeholder": bytes.Replace(image, []byte("SETTINGS"), []byte("ANYTHING"), 1),
		"cut short":      image[:len(image)-1],
	} {
		_, err := open(other)
		assert.ErrorIs(t, err, bootmedium.ErrNotBase, name)
	}
}

func TestABaseHasNoSettings(t *testing.T) {
	_, err := bootmedium.Read(bytes.NewReader(bootmediumtest.Base(0)))
	assert.ErrorIs(t, err, bootmedium.ErrNoSettings)
	_, _, err = bootmedium.Unpacked(fstest.MapFS{"medium/parameters": {}})
	assert.ErrorIs(t, err, bootmedium.ErrNoSettings)
	_, _, err = bootmedium.Unpacked(fstest.MapFS{})
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
