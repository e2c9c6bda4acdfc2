package agent

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

const (
	second = time.Second
	never  = time.Hour
)

type arrivals = map[string]time.Duration

// slowHost shows a device once it has arrived and drivers have been loaded since.
type slowHost struct {
	Hardware
	disks, nics arrivals
	// ready is when its controller has started.
	ready, lag time.Duration

	started time.Time
	loaded  time.Duration
	console []string
}

func (h *slowHost) present(devices arrivals) (names []string) {
	for name, arrival := range devices {
		if arrival <= h.loaded {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (h *slowHost) Disks() (disks []hardware.Disk) {
	for _, name := range h.present(h.disks) {
		disks = append(disks, hardware.Disk{Name: name, Serial: "S-" + name})
	}
	return disks
}

func (h *slowHost) NICs() (nics []hardware.NIC) {
	for _, name := range h.present(h.nics) {
		nics = append(nics, hardware.NIC{Name: name, MAC: net.HardwareAddr{2, 0, 0, 0, 0, name[3] - '0'}})
	}
	return nics
}

func (h *slowHost) Controllers() hardware.Controllers {
	if time.Since(h.started) < h.ready {
		return hardware.Controllers{Starting: []string{"nvme0"}, Lag: h.lag}
	}
	return hardware.Controllers{Lag: h.lag}
}

func (h *slowHost) agent() Agent {
	h.started = time.Now()
	return Agent{
		Host:        h,
		LoadDrivers: func() error { h.loaded = time.Since(h.started); return nil },
		Logf:        func(format string, args ...any) { h.console = append(h.console, fmt.Sprintf(format, args...)) },
	}
}

func TestAwaitDisks(t *testing.T) {
	for name, c := range map[string]struct {
		host                     slowHost
		target, want, said, fail string
		last                     string
		hints                    *wire.DiskHints
		takes                    time.Duration
	}{
		"virtio": {host: slowHost{disks: arrivals{"vda": 0}}, want: "vda"},
		"a late disk": {
			host: slowHost{disks: arrivals{"sda": 20 * second}, lag: 5 * second},
			want: "sda", said: "waiting for a disk", takes: 25 * second,
		},
		"one disk after another": {
			host: slowHost{disks: arrivals{"sda": 0, "sdb": 4 * second, "sdc": 8 * second}, lag: 5 * second},
			want: "sda sdb sdc", said: "waiting for the disks to settle", takes: 13 * second,
		},
		"the named disk comes last": {
			host: slowHost{disks: arrivals{"sda": 0, "sdb": 40 * second}}, target: "sdb",
			want: "sda sdb", said: "waiting for disk sdb", takes: 40 * second,
		},
		"the hinted disk comes last": {
			host: slowHost{disks: arrivals{"sda": 0, "sdb": 40 * second}}, hints: &wire.DiskHints{SerialNumber: "S-sdb"},
			want: "sda sdb", said: "waiting for a disk that matches", takes: 40 * second,
		},
		"the last written disk comes last": {
			host: slowHost{disks: arrivals{"sda": 0, "sdb": 40 * second}}, last: "S-sdb",
			want: "sda sdb", said: "waiting for disk S-sdb", takes: 40 * second,
		},
		"the named disk never comes": {host: slowHost{disks: arrivals{"sda": 0}}, target: "sdb", want: "sda", takes: time.Minute},
		"no disk ever":               {takes: time.Minute},
		"a slow controller": {
			host: slowHost{disks: arrivals{"sda": 0, "nvme0n1": 91 * second}, ready: 90 * second, lag: 5 * second},
			want: "nvme0n1 sda", said: "waiting for nvme0 to start", takes: 96 * second,
		},
		"a stuck controller may hide the smallest disk": {
			host: slowHost{disks: arrivals{"sda": 0}, ready: never},
			want: "sda", fail: "waited 3m0s for nvme0 to start, so the smallest disk is not known", takes: 3 * time.Minute,
		},
		"but not a named one that is there": {
			host: slowHost{disks: arrivals{"sda": 0}, ready: never}, target: "sda",
			want: "sda", said: "warning: gave up waiting for nvme0 to start", takes: 3 * time.Minute,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := c.host.agent()
				a.Params.Disk, a.Params.LastDisk, a.Params.DiskHints = c.target, c.last, c.hints
				disks, err := a.awaitDisks(t.Context())
				if c.fail == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, c.fail)
				}
				var names []string
				for _, disk := range disks {
					names = append(names, disk.Name)
				}
				assert.Equal(t, c.want, strings.Join(names, " "))
				assert.Equal(t, c.takes, time.Since(c.host.started))
				assert.Contains(t, strings.Join(c.host.console, "\n"), c.said)
				assert.LessOrEqual(t, len(c.host.console), 2+int(c.takes/reminderInterval), "the console is not flooded")
			})
		})
	}
}

// hungDisk never answers a read of sda.
type hungDisk struct {
	Hardware
	freed chan struct{}
}

func (h hungDisk) Content(disk hardware.Disk) (diskscan.Contents, error) {
	if disk.Name == "sda" {
		<-h.freed
	}
	return diskscan.Contents{Readable: true, Blank: true}, nil
}

func TestADiskThatHangsIsUnreadableAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, disks := hungDisk{freed: make(chan struct{})}, []hardware.Disk{{Name: "sda"}, {Name: "sdb"}}
		defer close(host.freed)
		Agent{Host: host, Logf: t.Logf}.readContents(disks)
		assert.Equal(t, "unreadable blank", fmt.Sprint(disks[0].Content, disks[1].Content))
	})
}

func TestAwaitNICs(t *testing.T) {
	eth1 := net.HardwareAddr{2, 0, 0, 0, 0, 1}
	for name, c := range map[string]struct {
		nics    arrivals
		bootMAC net.HardwareAddr
		want    int
		takes   time.Duration
	}{
		"any will do":          {nics: arrivals{"eth0": 3 * second, "eth1": 9 * second}, want: 1, takes: 3 * second},
		"the boot NIC is late": {nics: arrivals{"eth0": 0, "eth1": 9 * second}, bootMAC: eth1, want: 2, takes: 9 * second},
		"it never comes":       {nics: arrivals{"eth0": 0}, bootMAC: eth1, want: 1, takes: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				host := slowHost{nics: c.nics}
				a := host.agent()
				a.Params.BootMAC = c.bootMAC
				nics, err := a.awaitNICs(t.Context())
				require.NoError(t, err)
				assert.Len(t, nics, c.want)
				assert.Equal(t, c.takes, time.Since(host.started))
			})
		})
	}
}

func TestNothingIsAwaitedOnASystemThatIsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := slowHost{ready: never}
		a := host.agent()
		a.LoadDrivers = nil
		_, err := a.awaitDisks(t.Context())
		require.NoError(t, err)
		assert.Zero(t, time.Since(host.started))
	})
}

// usbHost has a USB disk for each interval that has passed since their driver was loaded.
type usbHost struct {
	*slowHost
	most     int
	interval time.Duration
	driven   time.Time
}

func (h *usbHost) Controllers() hardware.Controllers {
	return hardware.Controllers{Lag: h.lag, USBStorage: 1}
}

func (h *usbHost) Disks() []hardware.Disk {
	disks := h.slowHost.Disks()
	for i := 0; !h.driven.IsZero() && i < min(h.most, int(time.Since(h.driven)/h.interval)); i++ {
		disks = append(disks, hardware.Disk{Name: fmt.Sprint("usb", i), Media: true, Unusable: "attached by USB"})
	}
	return disks
}

func TestUSBDisksAreAwaitedOnceTheOthersHaveTheirNames(t *testing.T) {
	for most, want := range map[int]int{0: 0, 2: 2, 1000: 6} {
		synctest.Test(t, func(t *testing.T) {
			host := &usbHost{slowHost: &slowHost{disks: arrivals{"sda": 0, "sdb": 4 * second}, lag: 5 * second}, most: most, interval: 5 * second}
			a := host.agent()
			a.Host, a.LoadUSBStorage = host, func() error { host.driven = time.Now(); return nil }
			disks, err := a.awaitDisks(t.Context())
			require.NoError(t, err)
			assert.Len(t, disks, 2+want)
			assert.Equal(t, 9*second, host.driven.Sub(host.started))
		})
	}
}

func TestTheBootMediumIsNotTakenForTheFirstOfMoreUSBDisks(t *testing.T) {
	for onMedium, want := range map[bool]time.Duration{false: 9 * second, true: 2 * second} {
		synctest.Test(t, func(t *testing.T) {
			host := &usbHost{slowHost: &slowHost{disks: arrivals{"sda": 0}}, most: 1, interval: second}
			a := host.agent()
			a.Host, a.LoadUSBStorage, a.onMedium = host, func() error { host.driven = time.Now(); return nil }, onMedium
			disks, err := a.awaitDisks(t.Context())
			require.NoError(t, err)
			assert.Len(t, disks, 2)
			assert.Equal(t, want, time.Since(host.driven))
		})
	}
}
