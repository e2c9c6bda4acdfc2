package sim

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/node"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

func TestTheFirstHostsHaveEveryUsableQuirkAndNoneHasTwoThatClash(t *testing.T) {
	first := len(fakebmc.Quirks()) * 5 / 4 // Every fifth host has none.
	var early []fakebmc.Quirk
	for host := range network.MaxSim {
		quirks := Quirks(host)
		for _, quirk := range quirks {
			require.False(t, slices.ContainsFunc(quirks, quirk.Excludes), "host %d has %v", host, quirks)
			if host < first && !slices.Contains(early, quirk) {
				early = append(early, quirk)
			}
		}
	}
	assert.ElementsMatch(t, fakebmc.Quirks(), append(early, fakebmc.HungNIC, fakebmc.DropsConnections))
	assert.Empty(t, Quirks(0))
}

var installed = simhost.Content{ProviderID: "b7://ns/h", InstallID: "one"}

func newServer(t *testing.T, config Config) *Server {
	config.System = func(context.Context, string) (string, error) { return "", nil }
	s := &Server{config: config, host: simhost.New(t.Context(), simhost.Config{}), Node: &node.Node{Dir: t.TempDir()}}
	s.disk.Store(&disk{})
	return s
}

func TestAnErasedDiskDoesNotBootAndOnlyAWhollyErasedOneIsBlank(t *testing.T) {
	s := newServer(t, Config{})
	s.disk.Store(&disk{writes: 1, digest: "sha256:00"})
	half, sums := installed, map[string]bool{}
	half.Erasing = true
	for _, content := range []simhost.Content{installed, half, {Remains: true}, {}} {
		s.host.SetContent(osDiskName, content)
		got, err := s.ReadDisk(t.Context())
		require.NoError(t, err)
		assert.Equal(t, content == installed, got.Bootable, "%+v", content)
		assert.Equal(t, content == simhost.Content{}, got.Blank, "%+v", content)
		sums[got.Checksum] = true
	}
	assert.Len(t, sums, 4)
}

func TestAStalledEraseWaitsUntilItIsHealedOrLosesPower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s stall
		ended := make(chan error, 1)
		stalled := func() bool {
			synctest.Wait()
			waits, _ := s.EraseStalled(t.Context())
			return waits
		}
		require.NoError(t, s.pass(t.Context(), "", nil))
		require.NoError(t, s.SetEraseStall(t.Context(), true))
		assert.False(t, stalled())

		boot, cut := context.WithCancel(t.Context())
		go func() { ended <- s.pass(boot, "", nil) }()
		assert.True(t, stalled())
		cut()
		assert.False(t, stalled())
		require.Error(t, <-ended)

		go func() { ended <- s.pass(t.Context(), "", nil) }()
		assert.True(t, stalled())
		require.NoError(t, s.SetEraseStall(t.Context(), false))
		assert.False(t, stalled())
		assert.NoError(t, <-ended)
	})
}

func TestADiskBootsOnlyWithTheWholeAndRightImage(t *testing.T) {
	const image = "an image of some length"
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(image)))
	images := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/os":
			http.NotFound(w, r)
		case r.Header.Get("Range") == "":
			w.Header().Set("Content-Length", fmt.Sprint(len(image)))
			fmt.Fprint(w, image[:5]) // It breaks off.
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(image))
		}
	}))
	defer images.Close()
	s := newServer(t, Config{IsTiny: func(of string) bool { return of == digest }})
	s.host.SetContent(osDiskName, installed)
	write := func(path, digest string) error {
		return s.write(t.Context(), wire.Params{Target: images.URL + path, TargetDigest: digest, ProviderID: "b7://ns/h"}, []byte("a\r\nb\n"))
	}

	require.NoError(t, write("/os", digest))
	assert.Equal(t, []string{tiny.ProviderIDPrefix + "b7://ns/h", tiny.UserDataPrefix + "a", tiny.UserDataPrefix + "b", tiny.ReadyLine}, s.startDisk())
	first, _ := s.ReadDisk(t.Context())
	require.NoError(t, write("/os", digest))
	second, _ := s.ReadDisk(t.Context())
	assert.True(t, second.Bootable)
	assert.NotEqual(t, first.Checksum, second.Checksum, "a needless second deploy must show")

	assert.ErrorContains(t, write("/os", "sha512:"+strings.Repeat("0", 128)), "digest mismatch: the bytes served have sha512:")
	assert.Equal(t, []string{"sim: no bootable disk"}, s.startDisk())
	assert.ErrorContains(t, write("/missing", digest), "404")
}

func TestADataDiskIsWrittenOnlyIfTheProviderNamesIt(t *testing.T) {
	for want, params := range map[string][]wire.Params{
		"":    {{}, {Disk: "/dev/vda"}, {Disk: "/dev/vdb", DiskHints: &wire.DiskHints{DeviceName: "/dev/vda"}}},
		"vdb": {{Disk: "/dev/vdb"}, {DiskHints: &wire.DiskHints{DeviceName: "/dev/vdb"}}},
	} {
		for _, params := range params {
			console := Log{Path: filepath.Join(t.TempDir(), "console"), Take: func(string) {}}
			s, report := newServer(t, Config{Console: console}), wire.Report{Disks: []wire.Disk{{Name: "vda", SizeGB: 8}}}
			data := s.AddDataDisk()
			s.addDataDiskTo(&report, params)
			assert.Equal(t, wire.Disk{Name: "vdb", SizeGB: 4, Contents: "vfat DATA"}, report.Disks[1])
			assert.Equal(t, want, report.TargetDisk)

			s.host.SetContent(cmp.Or(report.TargetDisk, osDiskName), installed)
			intact, err := data.Intact(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want == "", intact, "%+v", params)
		}
	}
}
