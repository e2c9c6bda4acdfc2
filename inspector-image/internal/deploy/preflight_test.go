package deploy

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

func TestAnImageIsDownloadedAgainAfterALongProbe(t *testing.T) {
	t.Parallel()
	late := func(root, esp []byte) []byte {
		image := disktest.Partitioned(t, 7*mib, "label: gpt", "2MiB,1MiB", "4MiB,2MiB,U")
		copy(image[2*mib:], root)
		copy(image[4*mib:], esp)
		return image
	}
	root, esp := disktest.Ext(t, mib, "-L", "root"), disktest.FAT(t, 12, disktest.FallbackLoader)
	for name, c := range map[string]struct {
		image                  []byte
		bootMode, label, fails string
		requests               int
		touched                bool
	}{
		"nothing to doubt": {image: late(root, esp), requests: 1, touched: true},
		"a loader":         {image: late(root, esp), bootMode: hardware.UEFI, requests: 2, touched: true},
		"no loader":        {image: late(root, nil), bootMode: hardware.UEFI, fails: "the image cannot boot", requests: 1},
		"another label":    {image: late(root, esp), bootMode: hardware.UEFI, label: "data", requests: 3, touched: true},
		"the same label":   {image: late(root, esp), bootMode: hardware.UEFI, label: "root", fails: `vdb has the label "root"`, requests: 2},
		"a cidata that shows only once it is written": {
			image: late(disktest.Ext(t, mib, "-L", "cidata"), esp), fails: "cidata volume of its own", requests: 1, touched: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			handler, requests := counted(file(c.image))
			job := newJob(t, serve(t, handler), c.image)
			if job.BootMode = c.bootMode; c.label != "" {
				job.Foreign = []hardware.Disk{{Name: "vdb", Content: diskscan.Contents{Volumes: []diskscan.Volume{{Label: c.label}}}}}
			}
			job.probeChunks = 2
			err := job.Run(t.Context())
			disk := disktest.Content(t, job.Disk.Path)
			assert.EqualValues(t, c.requests, requests.Load())
			assert.Equal(t, c.touched, !bytes.Equal(oldContent, disk))
			if c.fails == "" {
				require.NoError(t, err)
				assert.True(t, bytes.Equal(c.image[mib:6*mib], disk[mib:6*mib]), "the partitions differ")
				return
			}
			require.ErrorContains(t, err, c.fails)
			if c.touched {
				assertBlankEnds(t, disk)
			}
		})
	}
}

func TestAnOldDiskIsReadAgainBeforeItIsDisabled(t *testing.T) {
	t.Parallel()
	image := disktest.GPTImage(t, 512)
	job, reused := newJob(t, serve(t, file(image)), image), newJob(t, "", nil).Disk
	job.Old = []hardware.Disk{reused}
	assertUnbootable(t, job, "cannot disable the old OS on vda: it now holds unknown data")
	assert.True(t, bytes.Equal(oldContent, disktest.Content(t, reused.Path)))

	// As when nothing tells that two paths lead to one disk.
	job.Old = []hardware.Disk{job.Disk}
	require.NoError(t, job.Run(t.Context()))
	assert.True(t, bytes.Equal(image[mib:3*mib], disktest.Content(t, job.Disk.Path)[mib:3*mib]))
}

func TestADiskThatCannotBeReadBackIsTheHostsFault(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	require.NoError(t, err)
	disk := &target{File: file}
	_, err = disk.ReadAt(make([]byte, 1), 0)
	assert.Equal(t, io.EOF, err)
	require.NoError(t, file.Close())
	_, err = disk.ReadAt(make([]byte, 1), 0)
	assert.Equal(t, wire.CauseHost, wire.FailureOf(wire.CauseImage.Wrap(err)).Cause)
}
