package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

type offer struct {
	delay   time.Duration
	gateway bool
}

type (
	offers = map[string]offer
	delays = map[string]time.Duration
)

// fakeLinks has a DHCP server behind each interface for which it has an offer.
type fakeLinks struct {
	offers offers
	// linkDelays is how long an interface's link takes to come up.
	linkDelays delays
	applied    []Config
	devices    []Device
	// manager is the interface behind which the manager is.
	manager  string
	renewals []time.Time
}

func (f *fakeLinks) AwaitLink(ctx context.Context, name string) error {
	if !pause(ctx, f.linkDelays[name]) {
		return errors.New("the link is down")
	}
	return nil
}

// Renew fails the first time.
func (f *fakeLinks) Renew(context.Context, Config) (time.Duration, error) {
	if f.renewals = append(f.renewals, time.Now()); len(f.renewals) == 1 {
		return 0, errors.New("no server answered")
	}
	return 2 * time.Minute, nil
}

func (f *fakeLinks) Lease(ctx context.Context, name string) (Config, error) {
	o, ok := f.offers[name]
	if !ok {
		<-ctx.Done()
	}
	if !ok || !pause(ctx, o.delay) {
		return Config{}, errors.New("no server answered")
	}
	config := Config{Address: netip.MustParsePrefix("192.0.2.9/24")}
	if o.gateway {
		config.Gateway = netip.MustParseAddr("192.0.2.1")
	}
	return config, nil
}

func (f *fakeLinks) Apply(config Config) error {
	f.applied = append(f.applied, config)
	return nil
}

func (f *fakeLinks) Add(device Device) error {
	f.devices = append(f.devices, device)
	return nil
}

func (f *fakeLinks) Reset(device Device) error {
	f.applied = slices.DeleteFunc(f.applied, func(c Config) bool { return c.Interface == device.Name })
	return nil
}

func (f *fakeLinks) managerAnswers(context.Context) bool {
	return len(f.applied) == 1 && f.applied[0].Interface == f.manager
}

func TestConnect(t *testing.T) {
	const s, static = time.Second, "192.0.2.5:::24"
	mac := func(n byte) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, 0, n} }
	two := []hardware.NIC{{Name: "eth0", MAC: mac(0)}, {Name: "eth1", MAC: mac(1)}}

	for name, c := range map[string]struct {
		nics   []hardware.NIC
		params wire.Params
		offers offers
		links  delays
		// later are the NICs that a rescan finds.
		later                    []hardware.NIC
		manager, want, err, said string
		takes                    time.Duration
	}{
		"the only NIC":         {nics: two[:1], offers: offers{"eth0": {}}, want: "192.0.2.9/24 on eth0"},
		"the boot NIC":         {nics: two, params: wire.Params{BootMAC: mac(1)}, offers: offers{"eth0": {gateway: true}, "eth1": {}}, want: "192.0.2.9/24 on eth1"},
		"a gateway wins":       {nics: two, offers: offers{"eth0": {}, "eth1": {2 * s, true}}, want: "192.0.2.9/24 on eth1, gateway 192.0.2.1", takes: 2 * s},
		"then the lowest name": {nics: two, offers: offers{"eth0": {delay: s}, "eth1": {}}, want: "192.0.2.9/24 on eth0", takes: s},
		"a slow and a dead":    {nics: two, offers: offers{"eth1": {delay: 50 * s}}, want: "192.0.2.9/24 on eth1", takes: 55 * s},
		"static":               {nics: two, params: wire.Params{BootMAC: mac(1), StaticIP: static}, want: "192.0.2.5/24 on eth1"},
		"no server":            {nics: two, err: "eth0: no server answered\neth1: no server answered", takes: 120 * s},
		"no NIC":               {err: "no network interface found"},
		"boot NIC is missing":  {nics: two[:1], params: wire.Params{BootMAC: mac(7)}, err: "found eth0 02:00:00:00:00:00"},
		"static, malformed":    {nics: two[:1], params: wire.Params{StaticIP: "dhcp"}, err: "set staticIP to"},

		"the lease that leads to the manager": {
			nics: two, offers: offers{"eth0": {gateway: true}, "eth1": {}}, manager: "eth1", want: "192.0.2.9/24 on eth1",
		},
		"static, on the NIC that leads to the manager": {
			nics: two, params: wire.Params{StaticIP: static}, manager: "eth1", want: "192.0.2.5/24 on eth1",
		},
		"static, past a NIC with no cable": {
			nics: two, params: wire.Params{StaticIP: static}, links: delays{"eth0": time.Hour}, manager: "eth1", want: "192.0.2.5/24 on eth1", takes: 5 * s,
		},
		"static, and no NIC leads to the manager": {
			nics: two, params: wire.Params{StaticIP: static, Timeout: 90500 * time.Millisecond}, err: "none of eth0, eth1 has led to the manager", takes: 90500 * time.Millisecond,
		},
		"a slow link": {
			nics: two[:1], links: delays{"eth0": 41 * s}, offers: offers{"eth0": {delay: 30 * s}},
			want: "192.0.2.9/24 on eth0", said: "waiting for a link on eth0\nwaiting for a DHCP lease on eth0", takes: 71 * s,
		},
		"no link": {nics: two[:1], links: delays{"eth0": time.Hour}, err: "eth0: the link is down", takes: 120 * s},
		"a gateway behind spanning tree": {
			nics: two, offers: offers{"eth0": {}, "eth1": {45 * s, true}},
			want: "192.0.2.9/24 on eth1, gateway 192.0.2.1", takes: 45 * s,
		},
		"no gateway anywhere": {nics: two, offers: offers{"eth1": {}}, want: "192.0.2.9/24 on eth1", takes: 50 * s},
		"a late NIC": {
			nics: two[:1], later: two, offers: offers{"eth1": {gateway: true}},
			want: "192.0.2.9/24 on eth1, gateway 192.0.2.1", takes: 10 * s,
		},
		"no other NIC stands in for the boot NIC": {
			nics: two, later: two, params: wire.Params{BootMAC: mac(0)}, offers: offers{"eth1": {gateway: true}},
			err: "eth0: no server answered", takes: 120 * s,
		},
		"static, a slow link": {
			nics: two[:1], params: wire.Params{StaticIP: static}, links: delays{"eth0": 41 * s},
			want: "192.0.2.5/24 on eth0", said: "waiting for a link on eth0", takes: 41 * s,
		},
		"static, no link": {
			nics: two[:1], params: wire.Params{StaticIP: static}, links: delays{"eth0": time.Hour},
			err: "check its cable and switch port", takes: 120 * s,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var console strings.Builder
				links, started := &fakeLinks{offers: c.offers, linkDelays: c.links, manager: c.manager}, time.Now()
				config, err := Connector{
					Links: links, Params: c.params, ManagerAnswers: links.managerAnswers,
					Rescan: func() []hardware.NIC { return c.later },
					Logf:   func(format string, args ...any) { fmt.Fprintf(&console, format+"\n", args...) },
				}.Connect(t.Context(), c.nics)
				assert.Contains(t, console.String(), c.said)
				assert.Equal(t, c.takes, time.Since(started))
				if c.err != "" {
					assert.ErrorContains(t, err, c.err)
					assert.Empty(t, links.applied)
					return
				}
				require.NoError(t, err)
				assert.Equal(t, c.want, config.String())
				assert.Equal(t, []Config{config}, links.applied)
			})
		})
	}
}

func TestStaticSettingsAreAllApplied(t *testing.T) {
	links := &fakeLinks{}
	c := Connector{Links: links, Params: wire.Params{StaticIP: "192.0.2.5::192.0.2.1:255.255.255.128:192.0.2.53"}}
	_, err := c.Connect(t.Context(), []hardware.NIC{{Name: "eth0"}})
	require.NoError(t, err)
	assert.Equal(t, []Config{{
		Interface: "eth0",
		Address:   netip.MustParsePrefix("192.0.2.5/25"),
		Gateway:   netip.MustParseAddr("192.0.2.1"),
		DNS:       []netip.Addr{netip.MustParseAddr("192.0.2.53")},
	}}, links.applied)
}

func TestALeaseIsRenewedUntilTheRunEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var console []string
		links, started := &fakeLinks{}, time.Now()
		c := Connector{Links: links, Logf: func(format string, args ...any) { console = append(console, fmt.Sprintf(format, args...)) }}
		c.KeepLease(t.Context(), Config{})
		assert.Empty(t, links.renewals, "an address that does not expire")

		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
		defer cancel()
		c.KeepLease(ctx, Config{Address: netip.MustParsePrefix("192.0.2.9/24"), RenewAfter: time.Minute})
		assert.Equal(t, []time.Time{started.Add(time.Minute), started.Add(90 * time.Second), started.Add(210 * time.Second)}, links.renewals)
		assert.Equal(t, []string{"warning: cannot renew the lease of 192.0.2.9: no server answered"}, console)
	})
}

func TestRenewAfter(t *testing.T) {
	for _, c := range []struct{ lease, renewal, want time.Duration }{
		{lease: time.Hour, want: 30 * time.Minute},
		{lease: time.Hour, renewal: time.Minute, want: time.Minute},
		{lease: time.Hour, renewal: 2 * time.Hour, want: 30 * time.Minute},
		{lease: time.Second, want: 10 * time.Second},
		{lease: dhcpv4.MaxLeaseTime},
	} {
		ack, err := dhcpv4.New(dhcpv4.WithOption(dhcpv4.OptIPAddressLeaseTime(c.lease)))
		require.NoError(t, err)
		if c.renewal > 0 {
			ack.UpdateOption(dhcpv4.OptRenewTimeValue(c.renewal))
		}
		assert.Equal(t, c.want, renewAfter(ack), "%+v", c)
	}
}

func TestFromLease(t *testing.T) {
	read := func(modifiers ...dhcpv4.Modifier) (Config, error) {
		ack, err := dhcpv4.New(modifiers...)
		require.NoError(t, err)
		return fromLease(ack)
	}
	address := dhcpv4.WithYourIP(net.IPv4(192, 0, 2, 9))

	config, err := read(address, dhcpv4.WithNetmask(net.CIDRMask(26, 32)), dhcpv4.WithRouter(net.IPv4(192, 0, 2, 1)),
		dhcpv4.WithDNS(net.IPv4(192, 0, 2, 53), net.IPv4(192, 0, 2, 54)), dhcpv4.WithGeneric(dhcpv4.OptionInterfaceMTU, []byte{0x23, 0x28}))
	require.NoError(t, err)
	assert.Equal(t, "192.0.2.9/26", config.Address.String())
	assert.Equal(t, "192.0.2.1", config.Gateway.String())
	assert.Equal(t, "nameserver 192.0.2.53\nnameserver 192.0.2.54\n", string(config.resolvConf()))
	assert.Equal(t, 9000, config.MTU)

	config, err = read(address, dhcpv4.WithRouter(net.IPv4zero), dhcpv4.WithGeneric(dhcpv4.OptionInterfaceMTU, []byte{0, 64}))
	require.NoError(t, err)
	assert.Equal(t, Config{Address: netip.MustParsePrefix("192.0.2.9/24")}, config, "no mask, and useless options")

	_, err = read()
	assert.ErrorContains(t, err, "no address")
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
