package deploy

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

// counted counts the requests that next gets.
func counted(next http.HandlerFunc) (http.HandlerFunc, *atomic.Int32) {
	var requests atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		next(w, r)
	}, &requests
}

func fullMBR(t *testing.T) []byte {
	t.Helper()
	return disktest.Partitioned(t, 6*mib, "label: dos", "1MiB,1MiB", "2MiB,1MiB", "3MiB,2MiB", "5MiB,1MiB")
}

func TestTheUsualProgramsAcceptTheDisk(t *testing.T) {
	t.Parallel()
	withGPT := disktest.Partitioned(t, 6*mib, "label: gpt", "1MiB,1MiB,U", "2MiB,3MiB")
	hybrid := slices.Clone(withGPT)
	copy(hybrid[446:], "\x00\x00\x02\x00\xee\xfe\xff\xff\x01\x00\x00\x00\xff\x07\x00\x00"+
		"\x80\xfe\xff\xff\xef\xfe\xff\xff\x00\x08\x00\x00\x00\x08\x00\x00")
	for name, image := range map[string][]byte{
		"GPT":        withGPT,
		"hybrid MBR": hybrid,
		"MBR":        disktest.Partitioned(t, 6*mib, "label: dos", "1MiB,1MiB,c,*", "2MiB,3MiB"),
		"extended":   disktest.Partitioned(t, 6*mib, "label: dos", "1MiB,1MiB", "2MiB,4MiB,E", "3MiB,1MiB", "5MiB,1MiB"),
		"sector 63":  disktest.Partitioned(t, 6*mib, "label: dos", "grain: 512", "63,8000"),
	} {
		t.Run(name, func(t *testing.T) {
			original := disktest.ReadTable(t, disktest.File(t, image).Name())
			root := original.Partitions[len(original.Partitions)-1]
			system := disktest.Ext(t, mib, "-L", "root")
			image = slices.Clone(image)
			copy(image[root.Start*512:], system)
			handler, requests := counted(file(image))
			job := newJob(t, serve(t, handler), image)
			require.NoError(t, job.Run(t.Context()))
			assert.EqualValues(t, 1, requests.Load())

			path := job.Disk.Path
			table, disk := disktest.ReadTable(t, path), disktest.Content(t, path)
			added := slices.IndexFunc(table.Partitions, func(p disktest.Partition) bool { return p.Start == room/512 })
			require.GreaterOrEqual(t, added, 0, "no cidata in %v", table)
			assert.EqualValues(t, 8*mib/512, table.Partitions[added].Size)
			assert.Equal(t, original.Partitions, slices.Delete(table.Partitions, added, added+1))
			assert.True(t, bytes.Equal(system, disk[root.Start*512:][:mib]), "the file system differs")
			assert.Equal(t, "cidata", disktest.Run(t, "blkid", "-p", "-O", fmt.Sprint(room), "-s", "LABEL", "-o", "value", path))
			disktest.Run(t, "fsck.vfat", "-n", disktest.File(t, disk[room:room+8*mib]).Name())

			if table.Label == "gpt" {
				assert.Equal(t, "EFI PART", string(disk[diskSize-512:][:8]))
				assert.Equal(t, 2, bytes.Count(disk, []byte("EFI PART")), "the image's backup is left in the middle")
			}
			if name == "hybrid MBR" {
				assert.Equal(t, image[:512], disk[:512])
			}
		})
	}
}

func TestAFullTableIsRefusedBeforeTheDiskIsTouched(t *testing.T) {
	t.Parallel()
	for want, image := range map[string][]byte{
		"all four partitions of its MBR are taken": disktest.Partitioned(t, 7*mib, "label: dos",
			"1MiB,1MiB", "2MiB,1MiB", "3MiB,1MiB", "4MiB,3MiB,E", "5MiB,1MiB"),
		"all entries of its GPT are taken": disktest.Partitioned(t, 6*mib, "label: gpt", "table-length: 1", "1MiB,1MiB"),
	} {
		assertUntouched(t, newJob(t, serve(t, file(image)), image), want)
	}

	// Only an ext file system makes it a Kairos image.
	image := fullMBR(t)
	copy(image[mib:], disktest.Ext(t, mib, "-L", "COS_OEM2"))
	copy(image[2*mib+1024+120:], "COS_OEM")
	served := disktest.Pipe(t, image, "zstd")
	assertUntouched(t, newJob(t, serve(t, file(served)), served), "all four partitions of its MBR are taken")
}

func TestTheSectorSizeMustMatch(t *testing.T) {
	t.Parallel()
	// The partition starts at 256 KiB in small sectors, and takes the third and fourth MiB in large ones.
	const smallStart, largeStart = 256 << 10, 2 * mib
	short := disktest.Partitioned(t, mib, "label: dos", "grain: 512", "512,512")
	padded := func(atSmallStart, atLargeStart []byte) []byte {
		image := slices.Concat(short, make([]byte, 3*mib))
		copy(image[smallStart:], atSmallStart)
		copy(image[largeStart:], atLargeStart)
		return image
	}
	system, noise := disktest.Ext(t, smallStart), []byte("no known signature")
	const wrongSectorSize = "its MBR is made for smaller sectors than the disk's 4096-byte ones"
	for name, c := range map[string]struct {
		served []byte
		sector int64
		want   string
	}{
		"GPT for 512":         {disktest.GPTImage(t, 512), 4096, "made for 512-byte sectors, and the disk has 4096-byte ones"},
		"GPT for 4096":        {disktest.GPTImage(t, 4096), 512, "made for 4096-byte sectors, and the disk has 512-byte ones"},
		"MBR for 512":         {short, 4096, wrongSectorSize},
		"MBR for 512, gzip":   {disktest.Pipe(t, short, "gzip"), 4096, wrongSectorSize},
		"MBR beyond the disk": {disktest.MBRImage(t), 4096, "if the MBR is made for this disk's 4096-byte sectors"},
		"MBR for 4096":        {padded(nil, nil), 4096, ""},
		"MBR for 4096, gzip":  {disktest.Pipe(t, padded(nil, nil), "gzip"), 4096, ""},

		// What the first partition starts with shows an MBR's sector size.
		"padded, for 512":     {padded(system, nil), 4096, wrongSectorSize},
		"for 4096":            {padded(nil, system), 512, "made for larger sectors"},
		"unknown, for 4096":   {padded(nil, noise), 512, "made for larger sectors"},
		"right for 4096":      {padded(noise, system), 4096, ""},
		"right for 512":       {padded(system, system), 512, ""},
		"nothing tells which": {padded(noise, noise), 512, ""},
	} {
		t.Run(name, func(t *testing.T) {
			handler, requests := counted(file(c.served))
			job := newJob(t, serve(t, handler), c.served)
			job.Disk.SectorSize = c.sector
			if c.want != "" {
				assertUntouched(t, job, c.want)
			} else {
				require.NoError(t, job.Run(t.Context()))
				cidata := fmt.Sprintf(`disk2 +%d +%d `, room/c.sector, (room+8*mib)/c.sector-1)
				assert.Regexp(t, cidata, disktest.Run(t, "fdisk", "-l", "-b", fmt.Sprint(c.sector), job.Disk.Path))
			}
			assert.EqualValues(t, 1, requests.Load())
		})
	}
}

func TestTheOldDisksOEMPartitionIsNotTheImages(t *testing.T) {
	t.Parallel()
	image := disktest.Partitioned(t, 6*mib, "label: gpt", "1MiB,1MiB", "4MiB,1MiB")[:3*mib]
	job := newJob(t, serve(t, file(image)), image)
	old := slices.Clone(oldContent)
	copy(old[4*mib:], disktest.Ext(t, mib, "-L", "COS_OEM"))
	job.Disk.Path = disktest.File(t, old).Name()
	require.NoError(t, job.Run(t.Context()))
	assert.Equal(t, "cidata", disktest.ReadTable(t, job.Disk.Path).Partitions[2].Name)
}
