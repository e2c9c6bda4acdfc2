package network

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
)

var twoNICs = []hardware.NIC{{Name: "eth0", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 0}}, {Name: "eth1", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}}}

const (
	first  = `a: {match: {macaddress: "02:00:00:00:00:00"}`
	second = `b: {match: {macaddress: "02:00:00:00:00:01"}`
	fixed  = `addresses: [198.51.100.5/24, "2001:db8::5/64"], gateway4: 198.51.100.1`
)

func connectWith(t *testing.T, links *fakeLinks, config string) (got Config, err error) {
	synctest.Test(t, func(t *testing.T) {
		got, err = Connector{
			Links: links, NetworkConfig: []byte("{" + config + "}"), ManagerAnswers: links.managerAnswers, Logf: t.Logf,
			Rescan: func() []hardware.NIC { return twoNICs },
		}.Connect(t.Context(), twoNICs[:1+min(1, len(links.manager))])
	})
	return got, err
}

func TestTheMediumsNetworkIsSetUp(t *testing.T) {
	const v2, static, leased = "version: 2, ", "198.51.100.5/24 on %s, gateway 198.51.100.1", "192.0.2.9/24 on %s"
	on := fmt.Sprintf
	for name, c := range map[string]struct {
		config, manager, want string
	}{
		"a NIC that comes late": {config: v2 + "ethernets: {" + second + ", " + fixed + "}}", want: on(static, "eth1")},
		"a VLAN":                {config: v2 + "ethernets: {" + first + "}}, vlans: {v: {id: 7, link: a, " + fixed + "}}", want: on(static, "eth0.7")},
		"DHCP on a VLAN":        {config: v2 + "ethernets: {" + first + "}}, vlans: {v: {id: 7, link: a, dhcp4: true}}", want: on(leased, "eth0.7")},
		"a VLAN on any NIC": {
			config: v2 + "ethernets: {a: {match: {}}}, vlans: {v: {id: 7, link: a, " + fixed + "}}", manager: "eth1.7", want: on(static, "eth1.7"),
		},
		"DHCP on any NIC":         {config: v2 + "ethernets: {a: {match: {}, dhcp4: true}}", manager: "eth0", want: on(leased, "eth0") + ", gateway 192.0.2.1"},
		"a static gateway wins":   {config: v2 + "ethernets: {" + first + ", dhcp4: true}, " + second + ", " + fixed + "}}", want: on(leased, "eth0")},
		"static, if DHCP is down": {config: v2 + "ethernets: {" + first + ", " + fixed + "}, " + second + ", dhcp4: true}}", want: on(static, "eth0")},
		"DHCP for version 1":      {config: "version: 1", want: on(leased, "eth0") + ", gateway 192.0.2.1"},
		"DHCP for IPv6 alone":     {config: v2 + "ethernets: {" + first + ", dhcp6: true}}", want: on(leased, "eth0") + ", gateway 192.0.2.1"},
	} {
		t.Run(name, func(t *testing.T) {
			links := &fakeLinks{offers: offers{"eth0": {gateway: true}, "eth0.7": {}}, manager: c.manager}
			config, err := connectWith(t, links, c.config)
			require.NoError(t, err)
			assert.Equal(t, c.want, config.String())
			assert.Contains(t, links.applied, config)
		})
	}
}

func TestAVLANStandsOnAWholeBond(t *testing.T) {
	links := &fakeLinks{manager: "b7bond0.7"}
	config, err := connectWith(t, links, "version: 2, ethernets: {"+first+"}, "+second+`}},
bonds: {bond0: {interfaces: [b, a], mtu: 9000, parameters: {mode: 802.3ad}}},
vlans: {v: {id: 7, link: bond0, addresses: [198.51.100.5/24], routes: [{to: 203.0.113.0/24, via: 198.51.100.2}], nameservers: {addresses: [198.51.100.3]}}}`)
	require.NoError(t, err)
	assert.Equal(t, []Device{
		{Name: "eth0"},
		{Name: "eth1"},
		{Name: "b7bond0", MTU: 9000, Members: []string{"eth1", "eth0"}, Bond: netconfig.BondParameters{Mode: "802.3ad"}},
		{Name: "b7bond0.7", Parent: "b7bond0", VLAN: 7},
	}, links.devices)
	assert.Equal(t, []netconfig.Route{{To: netip.MustParsePrefix("203.0.113.0/24"), Via: netip.MustParseAddr("198.51.100.2")}}, config.Routes)
	assert.Equal(t, "nameserver 198.51.100.3\n", string(config.resolvConf()))
	assert.True(t, config.IsOn("eth1"))
}

func TestNetworkDataForAnotherServerAreRefused(t *testing.T) {
	links := &fakeLinks{offers: offers{"eth0": {}}}
	_, err := connectWith(t, links, `version: 2, ethernets: {a: {match: {macaddress: "02:00:00:00:00:09"}, dhcp4: true}}`)
	assert.ErrorContains(t, err, `no NIC fits the ethernet "a"; the NICs are: eth0 (02:00:00:00:00:00`)
	assert.Empty(t, links.applied)
}
