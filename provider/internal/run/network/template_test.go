package network_test

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

const pooled = `{fromPool: {apiGroup: g, kind: K, name: p}}`

// bound returns a record whose claims got 192.0.2.10/24 and up, all with one gateway.
func bound(t *testing.T, spec string) (record network.Record) {
	t.Helper()
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &record.Network))
	next := netip.MustParseAddr("192.0.2.10")
	for _, want := range record.Wants("") {
		address := network.Address{Address: want.Fixed}
		if want.Claim != "" {
			address = network.Address{Claim: want.Claim, Address: netip.PrefixFrom(next, 24), Gateway: netip.MustParseAddr("192.0.2.1")}
			next = next.Next()
		}
		record.Addresses = append(record.Addresses, address)
	}
	return record
}

func TestRenderARack(t *testing.T) {
	record := bound(t, `
ethernets: [{name: data0, match: {minSpeedMbps: 10000}}, {name: data1, match: {macAddresses: ["3C:FD:*"]}}]
bonds: [{name: bond0, interfaces: [data0, data1], mode: 802.3ad, lacpRate: fast, transmitHashPolicy: layer3+4}]
vlans: [{name: nodes, id: 7, link: bond0, mtu: 9000, addresses: [`+pooled+`, {address: "2001:db8::10/64"}], routes: [{to: 198.51.100.9/24, metric: 50}]}]
dns: {servers: [192.0.2.53], search: [example.com]}`)
	host := &infrav1.PhysicalHost{Status: infrav1.PhysicalHostStatus{InspectionReport: &infrav1.InspectionReport{Report: wire.Report{NICs: []wire.NIC{
		{MACAddress: "52:54:00:00:00:01", Speed: "1000Mbps"},
		{MACAddress: "3C:FD:FE:00:00:03", Speed: "25000Mbps"},
		{MACAddress: "52:54:00:00:00:02", Speed: "25000Mbps"},
	}}}}}
	got, err := record.Render(host)
	require.NoError(t, err)
	// A long test gives this file to the real cloud-init.
	want, err := os.ReadFile("../../../../internal/netconfig/testdata/rack.yaml")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got))

	assert.False(t, record.Misfits(host))
	host.Status.InspectionReport.NICs[2].Speed = ""
	assert.True(t, record.Misfits(host))
}

func TestAFamilyGetsOneDefaultRoute(t *testing.T) {
	for second, want := range map[string]int{
		`addresses: [` + pooled + `]`: 1,
		`dhcp6: true`:                 1,
		`dhcp4: true`:                 0,
		`addresses: [` + pooled + `], routes: [{to: 0.0.0.0/0}]`: 0,
	} {
		config, err := bound(t, `ethernets: [{name: a, addresses: [`+pooled+`]}, {name: b, `+second+`}]`).Config("")
		require.NoError(t, err)
		assert.Len(t, config.Ethernets["a"].Routes, want, second)
		assert.LessOrEqual(t, strings.Count(string(config.Render()), "0.0.0.0/0"), 1, second)
	}
}

func TestARouteNeedsAGateway(t *testing.T) {
	_, err := bound(t, `ethernets: [{name: a, addresses: [`+pooled+`], routes: [{to: "::/0"}]}]`).Config("")
	assert.ErrorContains(t, err, "the route to ::/0 needs a via")
}

func TestEachClaimHasAValidNameOfItsOwn(t *testing.T) {
	record, names := bound(t, `ethernets: [{name: a, addresses: [`+pooled+`, `+pooled+`]}]`), map[string]bool{}
	long := strings.Repeat("a", 51)
	for _, host := range []string{"h", long + ".rack1", long + ".rack2"} {
		for _, want := range record.Wants(host) {
			assert.Empty(t, validation.IsDNS1123Subdomain(want.Claim))
			assert.Empty(t, validation.IsValidLabelValue(want.Claim))
			names[want.Claim] = true
		}
	}
	assert.Len(t, names, 6)
}
