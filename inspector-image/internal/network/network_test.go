package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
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

type offers = map[string]offer

// fakeLinks has a DHCP server behind each interface for which it has an offer.
type fakeLinks struct {
	offers  offers
	applied []Config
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

func TestConnect(t *testing.T) {
	const s, static = time.Second, "192.0.2.5:::24"
	mac := func(n byte) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, 0, n} }
	two := []hardware.NIC{{Name: "eth0", MAC: mac(0)}, {Name: "eth1", MAC: mac(1)}}

	for name, c := range map[string]struct {
		nics      []hardware.NIC
		params    wire.Params
		offers    offers
		want, err string
		takes     time.Duration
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
		"static, which NIC":    {nics: two, params: wire.Params{StaticIP: static}, err: "any of eth0, eth1"},
		"static, malformed":    {nics: two[:1], params: wire.Params{StaticIP: "dhcp"}, err: "set staticIP to"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				links, started := &fakeLinks{offers: c.offers}, time.Now()
				config, err := Connect(t.Context(), links, c.nics, c.params)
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

func TestParseStatic(t *testing.T) {
	config, err := parseStatic("192.0.2.5::192.0.2.1:255.255.255.128:192.0.2.53")
	require.NoError(t, err)
	assert.Equal(t, Config{
		Address: netip.MustParsePrefix("192.0.2.5/25"),
		Gateway: netip.MustParseAddr("192.0.2.1"),
		DNS:     []netip.Addr{netip.MustParseAddr("192.0.2.53")},
	}, config)

	for _, text := range []string{
		"192.0.2.5", "192.0.2.256:::24", "192.0.2.5:::33", "192.0.2.5:::", "192.0.2.5:::255.0.255.0",
		"192.0.2.5:192.0.2.1::24", "192.0.2.5::router:24", "192.0.2.5:::24:dns", "192.0.2.5:::24:192.0.2.53:eth0",
	} {
		_, err := parseStatic(text)
		assert.ErrorContains(t, err, text)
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
