package agent_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

// provisioned returns a disk as this host's last machine left it, and the ID of that install.
func provisioned(t *testing.T) (disk []byte, id string) {
	t.Helper()
	s := newFixture(t)
	require.NoError(t, s.Provision(t.Context(), links{}))
	disk = s.disk(t, "vda")
	copy(disk[5*mib:], "marker")
	return disk, s.report(t).InstallID
}

func orderFor(scope wire.EraseScope, id, disk string) wire.EraseOrder {
	return wire.EraseOrder{Scope: scope, Installs: []wire.Install{{ID: id, Disk: &wire.Disk{Name: "vdz", SerialNumber: "S-" + disk}}}}
}

// bootInMode reads the kernel line of a run that has no machine.
func (s *fixture) bootInMode(t *testing.T, mode wire.Mode, words string) {
	t.Helper()
	s.Params.Mode, s.Params.Target, s.Params.TargetDigest, s.Params.ProviderID = mode, "", "", ""
	require.NoError(t, s.bootWith(t, words))
}

func isZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

// onLine calls do when the agent logs a line that starts with prefix.
func (s *fixture) onLine(prefix string, do func()) {
	logf := s.Logf
	s.Logf = func(format string, args ...any) {
		if logf(format, args...); strings.HasPrefix(format, prefix) {
			do()
		}
	}
}

func TestModes(t *testing.T) {
	t.Parallel()
	ours, id := provisioned(t)
	data := disktest.Ext(t, 2*mib, "-L", "data")
	for name, c := range map[string]struct {
		mode         wire.Mode
		words        string
		order        wire.EraseOrder
		refuse       string
		status       int
		calls, fails string
		zeroed, told string
		staysOn      bool
	}{
		"inspect":          {mode: wire.ModeInspect, calls: "inspection"},
		"inspect, refused": {mode: wire.ModeInspect, refuse: "inspection", status: 401, calls: "inspection", fails: "401"},
		"an unknown mode":  {mode: "shred", fails: "does not know beskar7.mode=shred", staysOn: true},
		"the OS disk":      {mode: wire.ModeErase, order: orderFor(wire.ScopeInstalls, id, "sdb"), calls: "erase cleaned", zeroed: "sdb"},
		"all disks":        {mode: wire.ModeErase, order: orderFor(wire.ScopeAll, id, "sdb"), calls: "erase cleaned", zeroed: "sda sdb"},
		"a disk that is gone": {
			mode: wire.ModeErase, order: orderFor(wire.ScopeInstalls, id, "sdx"), calls: "erase erase-progress cleaned",
			told: `"finished":true,"warning":"disk S-sdx was not erased: it is gone"`,
		},
		"an order from an old backup": {
			mode: wire.ModeErase, order: orderFor(wire.ScopeAll, "older", "sdb"), calls: "erase clean-failed", fails: "nothing was erased: sdb", staysOn: true,
		},
		"a failure that the manager will not hear": {
			mode: wire.ModeErase, order: orderFor(wire.ScopeAll, "older", "sdb"), refuse: "clean-failed", status: 401, calls: "erase clean-failed", fails: "sdb",
		},
		"the wrong server":     {mode: wire.ModeClean, refuse: "erase", status: 409, calls: "erase", fails: "409", staysOn: true},
		"no permission":        {mode: wire.ModeClean, refuse: "erase", status: 401, calls: "erase", fails: "401"},
		"erase needs an order": {mode: wire.ModeErase, refuse: "erase", status: 404, calls: "erase clean-failed", fails: "404", staysOn: true},
		"clean needs none":     {mode: wire.ModeClean, refuse: "erase", status: 404, calls: "erase cleaned", zeroed: "sda sdb"},
		"clean obeys one": {
			mode: wire.ModeClean, order: orderFor(wire.ScopeMetadata, "older", "sdb"), calls: "erase clean-failed", fails: "nothing was erased", staysOn: true,
		},
		"a bad kernel line": {mode: wire.ModeClean, words: "beskar7.timeout=5m", calls: "clean-failed", fails: "beskar7.timeout", staysOn: true},
		"a move at the end": {
			mode: wire.ModeErase, order: orderFor(wire.ScopeInstalls, id, "sdb"), refuse: "cleaned", status: 401,
			calls: "erase cleaned", fails: "the manager was not told", zeroed: "sdb",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			disks := []testDisk{
				{name: "sda", size: 4, holds: data},
				{name: "sdb", holds: ours},
				{name: "sdc", size: 4, holds: data, bus: "/rport-0:0-1"},
				{name: "sdd", size: 4, holds: data, bus: "/usb1"},
			}
			s.setDisks(t, disks...)
			s.order, s.failRoute, s.failStatus = c.order, c.refuse, c.status
			s.bootInMode(t, c.mode, c.words)

			powerOff, err := s.RunMode(t.Context(), links{})
			if c.fails == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.fails)
				assert.Contains(t, s.console, "failed: "+err.Error())
			}
			assert.Contains(t, s.console, "mode "+string(c.mode), "the lab tells a boot's purpose by this line")
			assert.Equal(t, !c.staysOn, powerOff)
			assert.Equal(t, c.calls, strings.Join(s.calls, " "))
			assert.Contains(t, s.bodies["erase-progress"], c.told)
			if body, posted := s.bodies["clean-failed"]; posted {
				assert.Contains(t, body, c.fails)
			}
			assert.Equal(t, c.zeroed, s.changed(t, disks))
			for name := range strings.FieldsSeq(c.zeroed) {
				assert.True(t, isZero(s.disk(t, name)), "%s has data", name)
			}
		})
	}
}

func TestAnInspectionReportsNoTargetAndNeedsNoDisk(t *testing.T) {
	for _, disks := range [][]testDisk{nil, {{name: "sda"}}} {
		s := newFixture(t)
		s.setDisks(t, disks...)
		variables := s.bootByUEFI(t)
		s.bootInMode(t, wire.ModeInspect, "")
		_, err := s.RunMode(t.Context(), links{})
		require.NoError(t, err)

		report := s.report(t)
		assert.Len(t, report.Disks, len(disks))
		assert.Contains(t, report.Features, wire.FeatureErase)
		assert.Empty(t, report.TargetDisk+report.TargetDiskError+report.InstallID)
		assert.NoError(t, os.Remove(variables), "a variable was written")
	}
}

func TestAWideEraseFailsIfADiskAppears(t *testing.T) {
	s := newFixture(t)
	s.order = wire.EraseOrder{Scope: wire.ScopeMetadata}
	s.onLine("%s is erased", func() {
		s.addFiles(t, map[string]string{"sys/block/vdb/size": "4096", "sys/block/vdb/device/uevent": ""})
	})
	s.bootInMode(t, wire.ModeClean, "")
	_, err := s.RunMode(t.Context(), links{})
	require.ErrorContains(t, err, "vdb (0.0 GB) appeared during the erase")
	assert.Equal(t, []string{"erase", "clean-failed"}, s.calls)
}

func TestAnEraseWaitsForItsDisk(t *testing.T) {
	t.Parallel()
	ours, id := provisioned(t)
	s := newFixture(t)
	s.order, s.LoadDrivers = orderFor(wire.ScopeInstalls, id, "vdb"), func() error { return nil }
	s.onLine("waiting for", func() {
		s.addFiles(t, map[string]string{"sys/block/vdb/size": "32768", "sys/block/vdb/device/serial": "S-vdb", "dev/vdb": string(ours)})
	})
	s.bootInMode(t, wire.ModeErase, "")
	_, err := s.RunMode(t.Context(), links{})
	require.NoError(t, err)
	assert.Contains(t, s.console, "waiting for disk S-vdb, which is to be erased")
	assert.True(t, isZero(s.disk(t, "vdb")))
}

func TestOnlyARefusedTokenStopsAnErase(t *testing.T) {
	t.Parallel()
	ours, id := provisioned(t)
	for _, status := range []int{http.StatusUnauthorized, http.StatusServiceUnavailable, http.StatusNotFound} {
		s := newFixture(t)
		size := 16
		if status == http.StatusUnauthorized {
			size = 1 << 20 // Too large to be done before the answer has come.
		}
		s.setDisks(t, testDisk{name: "sda", size: size, holds: ours})
		s.order, s.failRoute, s.failStatus = orderFor(wire.ScopeInstalls, id, "sda"), "erase-progress", status
		s.SetPostInterval(time.Millisecond)
		s.onLine("erasing %s: %s", func() {
			assert.Eventually(t, func() bool {
				s.mu.Lock()
				defer s.mu.Unlock()
				return slices.Contains(s.calls, "erase-progress")
			}, time.Minute, time.Millisecond)
		})
		s.bootInMode(t, wire.ModeErase, "")

		powerOff, err := s.RunMode(t.Context(), links{})
		assert.True(t, powerOff)
		if status == http.StatusUnauthorized {
			assert.ErrorContains(t, err, "stopped erasing sda: the manager answered 401")
		} else {
			require.NoError(t, err)
			assert.True(t, isZero(s.disk(t, "sda")))
		}
	}
}

func TestTheBootEntryGoesWithItsInstall(t *testing.T) {
	s := newFixtureWith(t, disktest.UEFIImage(t, disktest.FAT(t, 12, disktest.FallbackLoader)))
	s.setDisks(t, testDisk{name: "sda"}, testDisk{name: "sdb"})
	variables := s.bootByUEFI(t)
	require.NoError(t, s.Provision(t.Context(), links{}))
	s.bootInMode(t, wire.ModeErase, "")
	for _, step := range []struct {
		disk string
		left int
	}{{"sdb", 3}, {"sda", 0}} {
		s.order = orderFor(wire.ScopeInstalls, s.report(t).InstallID, step.disk)
		_, err := s.RunMode(t.Context(), links{})
		require.NoError(t, err)
		files, err := os.ReadDir(variables)
		require.NoError(t, err)
		assert.Len(t, files, step.left, "after an erase of %s", step.disk)
	}
}

func TestAMachinesRunErasesWhatIsOwed(t *testing.T) {
	t.Parallel()
	ours, id := provisioned(t)
	data := slices.Concat(disktest.Ext(t, 2*mib, "-L", "data"), make([]byte, 3*mib), []byte("marker"))
	for name, c := range map[string]struct {
		order            wire.EraseOrder
		target           string
		hasMarker, warns string
	}{
		"on the target":          {orderFor(wire.ScopeInstalls, id, "sdb"), "", "sdc", ""},
		"on another disk":        {orderFor(wire.ScopeInstalls, id, "sdb"), "sda", "sdc", ""},
		"on all disks":           {orderFor(wire.ScopeAll, id, "sdb"), "", "", ""},
		"stale, on the target":   {orderFor(wire.ScopeAll, "older", "sdb"), "", "sdc", "the other disks were not erased"},
		"stale, on another disk": {orderFor(wire.ScopeAll, "older", "sdc"), "sda", "sdb sdc", "sdc was not erased"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.setDisks(t, testDisk{name: "sda"}, testDisk{name: "sdb", holds: ours}, testDisk{name: "sdc", holds: data})
			s.order, s.Params.EraseOwed, s.Params.Disk = c.order, true, c.target
			require.NoError(t, s.Provision(t.Context(), links{}))

			assert.Equal(t, "inspection bootstrap network-data erase erase-progress /image provisioned", strings.Join(s.calls, " "))
			var progress wire.EraseProgress
			require.NoError(t, json.Unmarshal([]byte(s.bodies["erase-progress"]), &progress))
			assert.True(t, progress.Finished)
			assert.Equal(t, progress.Total, progress.Done)
			assert.Equal(t, c.warns == "", progress.Warning == "")
			assert.Contains(t, progress.Warning, c.warns)
			assert.Equal(t, c.hasMarker, strings.Join(slices.DeleteFunc([]string{"sda", "sdb", "sdc"}, func(name string) bool {
				return !bytes.Contains(s.disk(t, name), []byte("marker"))
			}), " "))
			assert.Contains(t, string(s.disk(t, s.report(t).TargetDisk)), s.report(t).InstallID, "another disk was written")
		})
	}
}

func TestAMachinesRunWritesNothingUntilTheDebtIsPaid(t *testing.T) {
	for _, route := range []string{"erase", "erase-progress"} {
		s := newFixture(t)
		s.order, s.Params.EraseOwed, s.failRoute = wire.EraseOrder{Scope: wire.ScopeAll}, true, route
		require.ErrorContains(t, s.Provision(t.Context(), links{}), "401")
		assert.Equal(t, []string{route, "provision-failed"}, s.calls[len(s.calls)-2:])
		assert.True(t, isZero(s.disk(t, "vda")))
	}
}

func TestAnInstallIsErasedWhateverBecameOfIt(t *testing.T) {
	t.Parallel()
	for name, befall := range map[string]func(*testing.T, *fixture) (id string){
		"it failed half-way": func(t *testing.T, s *fixture) string {
			s.Params.TargetDigest = disktest.Digest(nil)
			require.ErrorContains(t, s.Provision(t.Context(), links{}), "digest mismatch")
			return s.report(t).InstallID
		},
		"its partition has grown": func(t *testing.T, s *fixture) string {
			require.NoError(t, s.Provision(t.Context(), links{}))
			disktest.Pipe(t, []byte(",+"), "sfdisk", "--no-reread", "--no-tell-kernel", "-N1", s.root+"/dev/sda")
			return s.report(t).InstallID
		},
		"an install on another disk has disabled it": func(t *testing.T, s *fixture) string {
			require.NoError(t, s.Provision(t.Context(), links{}))
			id := s.report(t).InstallID
			s.Params.Disk = "sdb"
			require.NoError(t, s.Provision(t.Context(), links{}))
			return id
		},
		"it has no ID": func(t *testing.T, s *fixture) string {
			require.NoError(t, s.Provision(t.Context(), links{}))
			record := []byte("install:" + s.report(t).InstallID)
			require.NoError(t, os.WriteFile(s.root+"/dev/sda", bytes.Replace(s.disk(t, "sda"), record, make([]byte, len(record)), 1), 0o600))
			return ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.setDisks(t, testDisk{name: "sda"}, testDisk{name: "sdb"})
			id := befall(t, s)
			other := s.disk(t, "sdb")
			require.False(t, isZero(s.disk(t, "sda")))

			s.order = wire.EraseOrder{Scope: wire.ScopeInstalls, Installs: []wire.Install{{ID: id}}} // By its mark alone.
			s.bootInMode(t, wire.ModeErase, "")
			_, err := s.RunMode(t.Context(), links{})
			require.NoError(t, err)
			assert.True(t, isZero(s.disk(t, "sda")))
			assert.True(t, bytes.Equal(other, s.disk(t, "sdb")))
		})
	}
}
