package netconfig_test

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
	"github.com/beskar7-lab/beskar7/internal/staticip"
)

func parse(t *testing.T, text string) netconfig.Config {
	t.Helper()
	config, err := netconfig.Parse([]byte(text))
	require.NoError(t, err)
	return config
}

func rack(t *testing.T) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/rack.yaml")
	require.NoError(t, err)
	return text
}

func TestWhatIsParsedRendersTheSame(t *testing.T) {
	config := parse(t, string(rack(t)))
	assert.Empty(t, config.Unsupported)
	assert.Equal(t, string(rack(t)), string(config.Render()))
}

func TestTheDefault(t *testing.T) {
	mac := net.HardwareAddr{0x52, 0x54, 0, 0, 0, 2}
	// YAML 1.1 would read this MAC as a number.
	assert.Contains(t, string(netconfig.Default(mac, nil).Render()), `macaddress: "52:54:00:00:00:02"`)
	for static, want := range map[string]string{
		"":                                   `dhcp4: true, dhcp-identifier: mac`,
		"192.0.2.7:::24":                     `addresses: [192.0.2.7/24]`,
		"192.0.2.7::192.0.2.1:24:192.0.2.53": `addresses: [192.0.2.7/24], routes: [{to: 0.0.0.0/0, via: 192.0.2.1}], nameservers: {addresses: [192.0.2.53]}`,
		"192.0.2.7::192.0.2.1:32":            `addresses: [192.0.2.7/32], routes: [{to: 0.0.0.0/0, via: 192.0.2.1, on-link: true}]`,
	} {
		var settings *staticip.Settings
		if parsed, err := staticip.Parse(static); err == nil {
			settings = &parsed
		}
		assert.YAMLEq(t, `{version: 2, ethernets: {boot0: {match: {macaddress: "52:54:00:00:00:02"}, `+want+`}}}`, string(netconfig.Default(mac, settings).Render()))
	}
}

func TestParseTakesOtherSpellings(t *testing.T) {
	config := parse(t, `network: {version: 2, renderer: networkd, bridges: {br0: {}},
  ethernets: {eno1: {addresses: [192.0.2.7/24], gateway4: 192.0.2.1, optional: true, routing-policy: []},
    b: {match: {macaddress: "AA:BB:CC:00:00:01"}, dhcp6: yes, routes: [{to: default, via: "fe80::1", table: 7}]}},
  bonds: {bond0: {interfaces: [b], parameters: {mii-monitor-interval: 1s, primary: b}}}}`)
	assert.YAMLEq(t, `{version: 2,
  ethernets: {eno1: {match: {name: eno1}, addresses: [192.0.2.7/24], routes: [{to: 0.0.0.0/0, via: 192.0.2.1}]},
    b: {match: {macaddress: "aa:bb:cc:00:00:01"}, dhcp6: true, routes: [{to: "::/0", via: "fe80::1"}]}},
  bonds: {bond0: {interfaces: [b], parameters: {mii-monitor-interval: 1000}}}}`, string(config.Render()))
	assert.Equal(t, []string{"bonds.bond0.parameters.primary", "bridges", "ethernets.b.routes.table", "ethernets.eno1.routing-policy"}, config.Unsupported)
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{version: 1, config: []}`: "not network-config version 2",
		`auto eth0`:                "not network-config version 2",
		`{version: 2, ethernets: {a: {addresses: [192.0.2.7]}}}`:    "malformed",
		`{version: 2, ethernets: {a: {routes: [{to: default}]}}}`:   "with a via",
		`{version: 2, bonds: {b: {interfaces: [a]}}}`:               "not among the ethernets",
		`{version: 2, vlans: {v: {id: 1, link: v}}}`:                "neither an ethernet nor a bond",
		"version: 2" + strings.Repeat(" ", wire.MaxNetworkDataSize): "larger than 64 KiB",
	} {
		_, err := netconfig.Parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestPick(t *testing.T) {
	nics := []wire.NIC{
		{Name: "eth0", MACAddress: "aa:00:00:00:00:00", Driver: "igb", Speed: "1000Mbps"},
		{Name: "eth1", MACAddress: "aa:00:00:00:00:01", Driver: "igb"},
		{Name: "eth2", MACAddress: "BB:00:00:00:00:02", Driver: "mlx5_core", Speed: "25000Mbps"},
		{Name: "eth3", MACAddress: "bb:00:00:00:00:03", Driver: "mlx5_core", Speed: "25 Gbps"},
	}
	for matches, want := range map[string]string{
		`a: {match: {driver: "mlx*"}}, b: {match: {driver: "mlx*"}}`:             "eth2 eth3",
		`a: {match: {driver: "mlx*"}}, b: {match: {name: eth2}}`:                 "eth3 eth2",
		`a: {match: {min-speed: 10000}}, b: {match: {min-speed: 25000}}`:         "eth2 eth3",
		`a: {match: {any-macaddress: ["cc:*", "bb:*"]}}, b: {match: {boot: on}}`: "eth2 eth1",
		`a: {match: {macaddress: "bb:00:00:00:00:02"}}, b: {match: {boot: off}}`: "eth2 eth0",
		`a: {match: {max-speed: 1000}}, b: {match: {max-speed: 1000}}`:           `the NICs that fit the ethernet "b" are needed for others`,
		`a: {match: {driver: igb, min-speed: 10000}}`: `no NIC fits the ethernet "a"; the NICs are: eth0 (aa:00:00:00:00:00, igb, 1000Mbps), ` +
			`eth1 (aa:00:00:00:00:01, igb, no link or unknown speed, booted), eth2`,
	} {
		picked, err := parse(t, "{version: 2, ethernets: {"+matches+"}}").Pick(nics, "AA:00:00:00:00:01")
		if strings.HasPrefix(want, "eth") {
			assert.Equal(t, want, picked["a"].Name+" "+picked["b"].Name, matches)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestToOpenStack(t *testing.T) {
	data, err := netconfig.ToOpenStack(rack(t))
	require.NoError(t, err)
	const dns = `"dns_nameservers": ["192.0.2.53"], "dns_search": ["example.com"]`
	assert.JSONEq(t, `{"links": [
		{"id": "data0", "name": "data0", "type": "phy", "ethernet_mac_address": "52:54:00:00:00:02", "mtu": 9000},
		{"id": "data1", "name": "data1", "type": "phy", "ethernet_mac_address": "3c:fd:fe:00:00:03", "mtu": 9000},
		{"id": "bond0", "name": "bond0", "type": "bond", "ethernet_mac_address": "52:54:00:00:00:02", "mtu": 9000, "bond_links": ["data0", "data1"],
			"bond_mode": "802.3ad", "bond_miimon": 100, "bond_xmit_hash_policy": "layer3+4", "bond_lacp_rate": "fast"},
		{"id": "nodes", "name": "nodes", "type": "vlan", "mtu": 9000, "vlan_link": "bond0", "vlan_id": 7, "vlan_mac_address": "52:54:00:00:00:02"}],
	"networks": [
		{"id": "network0", "network_id": "network0", "link": "nodes", "type": "ipv4", "ip_address": "192.0.2.10", "netmask": "255.255.255.0", `+dns+`, "routes": [
			{"network": "198.51.100.0", "netmask": "255.255.255.0", "gateway": "192.0.2.1", "metric": 50},
			{"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1"}]},
		{"id": "network1", "network_id": "network1", "link": "nodes", "type": "ipv6", "ip_address": "2001:db8::10", "netmask": "ffff:ffff:ffff:ffff::", `+dns+`}],
	"services": [{"type": "dns", "address": "192.0.2.53"}]}`, string(data))

	again, err := netconfig.ToOpenStack(data)
	require.NoError(t, err)
	assert.Equal(t, data, again)

	_, err = netconfig.ToOpenStack([]byte(`{version: 2, bridges: {}, ethernets: {a: {match: {driver: igb}, routes: [{to: 192.0.2.0/24}]}}}`))
	assert.ErrorContains(t, err, "cannot express bridges, ethernets.a.match without a macaddress, the route to 192.0.2.0/24 on a")
}

func TestAnErrorQuotesNoValue(t *testing.T) {
	for ethernet, want := range map[string]string{"{mtu: hunter2}": "in line 2", "{addresses: [hunter2]}": "prefix length"} {
		_, err := netconfig.ToOpenStack([]byte("version: 2\nethernets: {a: " + ethernet + "}"))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAConfigDriveKeepsTheSearchDomainsOfANICWithDHCP(t *testing.T) {
	data, err := netconfig.ToOpenStack([]byte("{version: 2, ethernets: {a: {dhcp4: true, nameservers: {search: [example.com]}}}}"))
	require.NoError(t, err)
	assert.Regexp(t, `"dns_search": \[\s*"example.com"`, string(data))
}
