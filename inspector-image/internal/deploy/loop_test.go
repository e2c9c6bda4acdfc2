//go:build e2e

package deploy

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/loop"
)

// onLoopDevice makes a block device of the job's file, and returns the file's path.
func onLoopDevice(t *testing.T, job *Job, sectorSize int64) (backing string) {
	t.Helper()
	disk := &job.Disk
	file, err := os.OpenFile(disk.Path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	device, err := loop.Attach(file, loop.Options{SectorSize: sectorSize})
	require.NoError(t, err, "this test needs root")
	t.Cleanup(func() { require.NoError(t, device.Close()) })
	disk.Path, disk.SectorSize = device.Name(), sectorSize
	return file.Name()
}

func TestWriterOnALoopDevice(t *testing.T) {
	for _, sector := range []int64{512, 4096} {
		for _, program := range []string{"cat", "gzip", "zstd", "xz"} {
			t.Run(fmt.Sprint(program, " on ", sector), func(t *testing.T) {
				// Its end is no whole sector, which a direct write would refuse.
				image := append(disktest.GPTImage(t, int(sector)), "odd"...)
				system := disktest.Ext(t, 2*mib, "-t", "ext4", "-d", ".")
				copy(image[mib:], system)
				served := disktest.Pipe(t, image, program)
				job := newJob(t, serve(t, file(served)), served)
				backing := onLoopDevice(t, &job, sector)
				require.NoError(t, job.Run(t.Context()))

				device, disk := job.Disk.Path, disktest.Content(t, backing)
				table := disktest.ReadTable(t, device)
				require.Len(t, table.Partitions, 2)
				assert.Equal(t, room/sector, table.Partitions[1].Start)
				assert.Equal(t, "EFI PART", string(disk[diskSize-sector:][:8]))
				assert.Equal(t, "cidata", disktest.Run(t, "blkid", "-p", "-O", fmt.Sprint(room), "-s", "LABEL", "-o", "value", device))
				disktest.Run(t, "fsck.vfat", "-n", disktest.File(t, disk[room:room+8*mib]).Name())
				disktest.Run(t, "e2fsck", "-fn", fmt.Sprint(device, "?offset=", mib))
				assert.True(t, bytes.Equal(system, disk[mib:3*mib]), "the file system differs")
			})
		}
	}
}

func TestWriterLeavesAClaimedDeviceAlone(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	job := newJob(t, serve(t, file(image)), image)
	onLoopDevice(t, &job, 512)
	claim, err := os.OpenFile(job.Disk.Path, os.O_RDONLY|os.O_EXCL, 0)
	require.NoError(t, err)
	defer claim.Close()
	assertUntouched(t, job, "device or resource busy")
}

// probed returns what the inspector would learn of the job's device.
func probed(t *testing.T, job Job) hardware.Disk {
	t.Helper()
	disks := hardware.Host("/").Disks()
	i := slices.IndexFunc(disks, func(d hardware.Disk) bool { return d.Path == job.Disk.Path })
	require.GreaterOrEqual(t, i, 0)
	return disks[i]
}

func TestWriterTakesOnlyTheDiskThatWasProbed(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	job, twin := newJob(t, serve(t, file(image)), image), newJob(t, "", nil)
	onLoopDevice(t, &job, 512)
	onLoopDevice(t, &twin, 512)
	own := probed(t, job)
	assert.Equal(t, "no physical disk", own.Unusable)

	swapped, resized := own, own
	swapped.Path = twin.Disk.Path // As if the name had passed to a disk of the same size.
	resized.Size -= mib
	for _, job.Disk = range []hardware.Disk{swapped, resized} {
		assertUntouched(t, job, "is no longer the disk that was inspected")
	}
	job.Disk = own
	require.NoError(t, job.Run(t.Context()))
}

func TestWriterReportsAFailedWrite(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	job := newJob(t, serve(t, file(image)), image)
	onLoopDevice(t, &job, 512)
	to, err := openTarget(job.Disk)
	require.NoError(t, err)
	defer to.close()
	require.NotNil(t, to.direct)
	buffers := newPool()
	_ = to.queue(chunk{<-buffers, buffers}, diskSize) // It may or may not know yet.
	require.ErrorContains(t, to.wait(), "disk write failed")
}

// runKairos also checks that nothing stays mounted.
func runKairos(t *testing.T, job Job) error {
	t.Helper()
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	err := job.Run(t.Context())
	left, _ := filepath.Glob(temporary + "/*")
	assert.Empty(t, left)
	return err
}

func TestWriterConfiguresKairos(t *testing.T) {
	for name, c := range map[string]struct {
		image []byte
		at    int
		kind  string
	}{
		"GPT":       {disktest.Partitioned(t, 6*mib, "label: gpt", "1MiB,1MiB,U", "2MiB,2MiB", "4MiB,1MiB"), 2 * mib, "ext4"},
		"logical":   {disktest.Partitioned(t, 7*mib, "label: dos", "1MiB,1MiB", "2MiB,5MiB,E", "3MiB,1MiB", "5MiB,2MiB"), 5 * mib, "ext2"},
		"sector 63": {disktest.Partitioned(t, 6*mib, "label: dos", "grain: 512", "63,4096"), 63 * 512, "ext3"},
		"full MBR":  {fullMBR(t), 3 * mib, "ext4"},
	} {
		t.Run(name, func(t *testing.T) {
			copy(c.image[c.at:], disktest.OEM(t, c.kind, map[string]string{"90_own.yaml": "kept", "99_beskar7.yaml": "stale, and readable by all"}))
			served := disktest.Pipe(t, c.image, "zstd")
			handler, requests := counted(file(served))
			job := newJob(t, serve(t, handler), served)
			job.InstallID, job.NetworkConfig = "ID", []byte("version: 2")
			backing := onLoopDevice(t, &job, 512)
			require.NoError(t, runKairos(t, job))
			content, err := hardware.Host("/").Content(job.Disk)
			require.NoError(t, err)
			assert.Equal(t, "ID", content.Install)
			assert.EqualValues(t, 1, requests.Load())

			original := disktest.ReadTable(t, disktest.File(t, c.image).Name())
			assert.Equal(t, original.Partitions, disktest.ReadTable(t, backing).Partitions, "Kairos needs the rest of the disk")
			disk := disktest.Content(t, backing)
			assert.Zero(t, bytes.Count(disk[room:], []byte("old")), "an earlier cidata would be left")
			assert.Equal(t, 1, bytes.Count(disk, job.UserData))

			oem := disktest.File(t, disk[c.at:][:2*mib]).Name()
			disktest.Run(t, "e2fsck", "-fn", oem)
			debugfs := func(request string) string { return string(disktest.Pipe(t, nil, "debugfs", "-R", request, oem)) }
			assert.NotContains(t, debugfs("stats"), "needs_recovery")
			assert.Equal(t, "kept", debugfs("cat 90_own.yaml"))
			for path, want := range map[string]string{"99_beskar7.yaml": "#cloud-config\r\n", "beskar7/provider-id": "b7://ns/h", "beskar7/network-data": "version: 2"} {
				assert.Equal(t, want, debugfs("cat "+path))
				assert.Regexp(t, `(?s)Type: regular +Mode: +0600 .*User: +0 +Group: +0 `, debugfs("stat "+path))
			}
		})
	}
}

func TestWriterLeavesNothingOfAFailedInjection(t *testing.T) {
	outside := t.TempDir()
	sound := disktest.OEM(t, "ext4", nil)
	broken := slices.Clone(sound)
	clear(broken[2048:])
	for name, c := range map[string]struct {
		oem      []byte
		userData string
		want     string
	}{
		"no room":           {sound, strings.Repeat("x", 3*mib), "no space left on device"},
		"a file in the way": {disktest.OEM(t, "ext4", map[string]string{"beskar7": ""}), "secret", "cannot write to COS_OEM"},
		"a link out":        {disktest.OEM(t, "ext4", map[string]string{"beskar7": "-> " + outside}), "secret", "cannot write to COS_OEM"},
		"damaged":           {broken, "secret", "cannot mount COS_OEM"},
	} {
		t.Run(name, func(t *testing.T) {
			image := disktest.GPTImage(t, 512)
			copy(image[mib:], c.oem)
			job := newJob(t, serve(t, file(image)), image)
			job.UserData = []byte(c.userData)
			backing := onLoopDevice(t, &job, 512)
			require.ErrorContains(t, runKairos(t, job), c.want)

			disk := disktest.Content(t, backing)
			assertBlankEnds(t, disk)
			assert.NoFileExists(t, outside+"/provider-id")
			if name != "damaged" {
				oem := disktest.File(t, disk[mib:3*mib]).Name()
				disktest.Run(t, "e2fsck", "-fn", oem)
				listing := disktest.Run(t, "debugfs", "-R", "ls", oem)
				assert.Contains(t, listing, "lost+found")
				assert.NotContains(t, listing, "99_beskar7.yaml")
			}
		})
	}
}

func TestWriterMountsNothingAfterADigestMismatch(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	copy(image[mib:], disktest.OEM(t, "ext4", nil))
	job := newJob(t, serve(t, file(image)), image[1:])
	onLoopDevice(t, &job, 512)
	require.ErrorContains(t, runKairos(t, job), "image digest mismatch")
	disk := disktest.Content(t, job.Disk.Path) // What was written before the failure need not be in the file yet.
	assertBlankEnds(t, disk)
	assert.True(t, bytes.Equal(image[mib:3*mib], disk[mib:3*mib]), "the file system was changed")
}

func TestWriterDisablesAKairosInstallThatItMade(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	copy(image[mib:], disktest.OEM(t, "ext4", map[string]string{"beskar7/network-data": "the image's"}))
	origin := serve(t, file(image))
	first, second := newJob(t, origin, image), newJob(t, origin, image)
	backing := onLoopDevice(t, &first, 512)
	onLoopDevice(t, &second, 512)
	require.NoError(t, runKairos(t, first))
	assert.NotContains(t, disktest.Run(t, "debugfs", "-R", "ls beskar7", fmt.Sprint(backing, "?offset=", mib)), "network-data")

	second.Old = []hardware.Disk{first.Disk}
	require.NoError(t, runKairos(t, second))
	old := disktest.Content(t, backing)
	assertBlankEnds(t, old)
	assert.False(t, bytes.Contains(old, first.UserData))
}
