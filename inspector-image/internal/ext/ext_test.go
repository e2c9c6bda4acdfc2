package ext_test

import (
	"bytes"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/ext"
)

func TestNoDamagedByteCrashesTheReader(t *testing.T) {
	system := disktest.OEM(t, "ext4", map[string]string{"directory/file": "text"})
	_, err := ext.ReadFile(bytes.NewReader(system), "directory/other")
	require.ErrorIs(t, err, fs.ErrNotExist)

	var tries, intact int
	for i, original := range system[:128<<10] {
		if original == 0 || original == 0xff {
			continue
		}
		for _, system[i] = range []byte{0, 0xff} {
			tries++
			if text, _ := ext.ReadFile(bytes.NewReader(system), "directory/file"); string(text) == "text" {
				intact++
			}
		}
		system[i] = original
	}
	assert.Positive(t, intact, "most bytes do not matter")
	assert.Less(t, intact, tries, "some do")
}
