package diskscan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

func TestAMarkCountsUntilSomeoneUsesTheDisk(t *testing.T) {
	disk := disktest.GPTImage(t, 512)
	diskscan.Mark(disk[:512], "ID")
	assert.Equal(t, diskscan.Contents{Readable: true, Blank: true, Unfinished: true, Install: "ID"}, read(t, disk))

	partitioned := disktest.After(t, disk, "label: dos\n,", "sfdisk", "--no-reread", "--no-tell-kernel", "--wipe=never")
	formatted := disktest.Ext(t, 2*disktest.MiB)
	for _, used := range [][]byte{partitioned, formatted} {
		copy(used, disk[:64]) // Some tools leave the start of a disk as it is.
		found := read(t, used)
		assert.False(t, found.Blank)
		assert.Empty(t, found.Install)
	}
}
