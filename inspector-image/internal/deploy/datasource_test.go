package deploy

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

const ignitionConfig = `{"ignition": {"version": "3.3.0"}}`

func scan(t *testing.T, disk hardware.Disk) hardware.Disk {
	t.Helper()
	var err error
	disk.Content, err = diskscan.Read(bytes.NewReader(disktest.Content(t, disk.Path)), disk.Geometry())
	require.NoError(t, err)
	return disk
}

func TestNoCloudGetsTheNetworkConfigAndAHostNameOfOneLabel(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	job := newJob(t, serve(t, file(image)), image)
	job.Params.Host, job.NetworkConfig = "a.rack1", []byte("anything")
	require.NoError(t, job.Run(t.Context()))
	_, files := disktest.ReadFAT(t, disktest.Content(t, job.Disk.Path)[room:][:8*mib])
	assert.Equal(t, "anything", files["network-config"])
	assert.Regexp(t, `local-hostname: "a-rack1-[0-9a-f]{8}"`, files["meta-data"])
}

func TestAConfigDriveInstallIsKnownAsOurs(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct {
		sector   int
		source   wire.DataSource
		userData string
	}{
		"iso9660": {512, "", ignitionConfig},
		"vfat":    {4096, wire.ConfigDrive, "#cloud-config\n"},
	} {
		t.Run(kind, func(t *testing.T) {
			image := disktest.GPTImage(t, c.sector)
			job := newJob(t, serve(t, file(image)), image)
			job.Disk.SectorSize, job.Params.DataSource, job.UserData, job.InstallID = int64(c.sector), c.source, []byte(c.userData), "the-install"
			require.NoError(t, job.Run(t.Context()))
			assert.Equal(t, "config-2\n"+kind, disktest.Run(t, "blkid", "-p", "-O", strconv.Itoa(room), "-s", "LABEL", "-s", "TYPE", "-o", "value", job.Disk.Path))

			installed := scan(t, job.Disk)
			assert.Equal(t, "b7://ns/h", installed.Content.Owner)
			assert.Equal(t, "the-install", installed.Content.Install)
			assert.EqualValues(t, room, installed.Content.Bootstrap.Start)
			assert.Empty(t, installed.Content.Added)

			other := disktest.MBRImage(t)
			next := newJob(t, serve(t, file(other)), other)
			next.Params.DataSource, next.Foreign = wire.ConfigDrive, []hardware.Disk{installed}
			assertUntouched(t, next, "has a config-2 volume")

			next.Old, next.Foreign = next.Foreign, nil
			require.NoError(t, next.Run(t.Context()))
			assert.True(t, scan(t, job.Disk).Content.Blank)
			assert.False(t, bytes.Contains(disktest.Content(t, job.Disk.Path), []byte("provider_id")), "the old drive is left")
		})
	}
}

func TestDataThatTheImageWouldMissAreRefused(t *testing.T) {
	t.Parallel()
	holding := func(volume []byte) []byte {
		image := disktest.GPTImage(t, 512)
		copy(image[mib:], volume)
		return image
	}
	plain := holding(nil)
	for want, c := range map[string]struct {
		image             []byte
		source            wire.DataSource
		userData, network string
	}{
		"does not read NoCloud":             {plain, wire.NoCloud, ignitionConfig, ""},
		"does not know the data source":     {plain, "EC2", "data", ""},
		"cannot go on a config drive":       {plain, wire.ConfigDrive, "data", "version: 2\nwifis: {w0: {}}\n"},
		"which NoCloud does not read":       {plain, "", "data", `{"links": []}`},
		"has a config-2 volume of its own":  {holding(disktest.Ext(t, 2*mib, "-L", "config-2")), "", ignitionConfig, ""},
		"which a Kairos image would ignore": {holding(disktest.OEM(t, "ext4", nil)), "", ignitionConfig, ""},
	} {
		t.Run(want, func(t *testing.T) {
			job := newJob(t, serve(t, file(c.image)), c.image)
			job.Params.DataSource, job.UserData, job.NetworkConfig = c.source, []byte(c.userData), []byte(c.network)
			assertUntouched(t, job, want)
		})
	}
}

func TestSecureBootNeedsASignedLoader(t *testing.T) {
	t.Parallel()
	jobFor := func(signed bool) Job {
		image := disktest.UEFIImage(t, disktest.FATHolding(t, 12, map[string][]byte{disktest.FallbackLoader: disktest.EFIProgram(signed)}))
		job := newJob(t, serve(t, file(image)), image)
		job.BootMode, job.SecureBoot = hardware.UEFI, true
		return job
	}
	assertUntouched(t, jobFor(false), `Secure Boot on, and \EFI\BOOT\BOOTX64.EFI is not signed`)
	assert.NoError(t, jobFor(true).Run(t.Context()))
}
