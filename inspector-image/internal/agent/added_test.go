package agent_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

func TestAPartitionThatWasAddedToOurOldInstallSurvives(t *testing.T) {
	t.Parallel()
	install := func(script ...string) []byte {
		image := disktest.Partitioned(t, 4*mib+64<<10, script...)
		copy(image, disktest.BootCode)
		copy(image[2*mib:], disktest.Ext(t, mib))
		return installed(t, image, "h")
	}
	sfdisk := func(disk []byte, script string, options ...string) []byte {
		f := disktest.File(t, disk)
		require.NoError(t, f.Truncate(diskSize))
		disktest.Pipe(t, []byte(script), append([]string{"sfdisk", "--no-reread", "--no-tell-kernel", f.Name()}, options...)...)
		return disktest.Content(t, f.Name())
	}
	add := func(disk []byte) []byte { return sfdisk(disk, "5MiB,1MiB", "--append") }
	// unlisted is an install whose cidata does not list the image's partitions.
	unlisted := func(disk []byte) []byte {
		disk = bytes.Clone(disk)
		_, volume, found := bytes.Cut(disk, []byte("\xeb\x3c\x90BESKAR7"))
		require.True(t, found)
		clear(volume[512:4000])
		return disk
	}
	var (
		cloud  = install("label: gpt", "p1: start=2MiB, size=1MiB", "p15: start=1MiB, size=1MiB")
		sparse = install("label: gpt", "p1: start=2MiB, size=1MiB", "p3: start=3MiB, size=1MiB")
		mbr    = install("label: dos", "2MiB,1MiB", "3MiB,1MiB")
	)
	for name, c := range map[string]struct {
		old   []byte
		added bool
	}{
		"GPT":                      {add(cloud), true},
		"MBR":                      {add(mbr), true},
		"in the image's entry":     {add(sfdisk(mbr, "", "--delete", "2")), true},
		"unlisted GPT":             {add(unlisted(cloud)), true},
		"unlisted MBR":             {add(unlisted(mbr)), true},
		"Kairos":                   {add(kairosOf(t, "h")), true},
		"none":                     {sparse, false},
		"none, and root has grown": {sfdisk(cloud, ",3MiB", "-N", "1"), false},
		"none, unlisted":           {unlisted(cloud), false},
	} {
		t.Run(name, func(t *testing.T) {
			s, testDisks := newFixture(t), []testDisk{{name: "sda", holds: c.old}, {name: "sdb"}}
			s.setDisks(t, testDisks...)
			s.Params.Disk = "sdb"
			err := s.Provision(t.Context(), links{})
			if !c.added {
				require.NoError(t, err)
				assert.Equal(t, "sda sdb", s.changed(t, testDisks))
				return
			}
			require.ErrorContains(t, err, "sda holds this host's old OS, and a partition at 5 MiB")
			assert.Empty(t, s.changed(t, testDisks))
			assert.NotContains(t, s.calls, "bootstrap")
		})
	}

	t.Run("it is not overwritten for being in the way", func(t *testing.T) {
		s, testDisks := newFixture(t), []testDisk{{name: "sda", holds: add(cloud)}, {name: "sdb", holds: mbr}}
		s.setDisks(t, testDisks...)
		s.Params.LastDisk = "S-sdb"
		require.ErrorContains(t, s.Provision(t.Context(), links{}), "sda holds this host's old OS")
		assert.Empty(t, s.changed(t, testDisks))
	})
}
