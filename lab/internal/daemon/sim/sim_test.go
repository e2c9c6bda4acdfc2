package sim

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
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
	s := &Server{config: Config{IsTiny: func(of string) bool { return of == digest }}}
	s.disk.Store(&disk{})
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

	assert.ErrorContains(t, write("/os", "sha256:00"), "digest mismatch")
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
			s, report := &Server{config: Config{Console: console}}, wire.Report{Disks: []wire.Disk{{Name: "vda", SizeGB: 8}}}
			s.disk.Store(&disk{})
			data := s.AddDataDisk()
			s.addDataDiskTo(&report, params)
			assert.Equal(t, wire.Disk{Name: "vdb", SizeGB: 4, Contents: "vfat DATA"}, report.Disks[1])
			assert.Equal(t, want, report.TargetDisk)

			params.Target = "%"
			_ = s.write(t.Context(), params, nil) // It wipes its disk before it finds that there is no image.
			intact, err := data.Intact(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want == "", intact, "%+v", params)
		}
	}
}
