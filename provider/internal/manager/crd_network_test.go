package manager_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func TestNetworkValidation(t *testing.T) {
	t.Parallel()
	const (
		ports = `ethernets: [{name: a, match: {boot: true}}, {name: b, match: {driver: "mlx*"}}], `
		bond  = `bonds: [{name: bond0, mode: 802.3ad, interfaces: [a], dhcp4: true}]`
		one   = `ethernets: [{name: a, match: {boot: true}, `
	)
	machine := `inspectionImageURL: "http://localhost/i", targetImageURL: "http://localhost/os", targetImageDigest: sha256:` + strings.Repeat("0a", 32)
	for network, want := range map[string]string{
		ports + bond + `, vlans: [{name: v, id: 7, link: bond0, addresses: [{address: "2001:db8::1/64"}]}]`: "",
		ports + `dns: {servers: [192.0.2.53]}`:                                                    "at least one interface needs",
		ports + `bonds: [{name: b, mode: 802.3ad, interfaces: [a], dhcp4: true}]`:                 "cannot have the same name",
		ports + `bonds: [{name: c, mode: 802.3ad, interfaces: [x], dhcp4: true}]`:                 "must be names from ethernets",
		ports + strings.Replace(bond, "}]", "}, {name: c, mode: broadcast, interfaces: [a]}]", 1): "only one bond",
		ports + bond + `, vlans: [{name: v, id: 7, link: a}]`:                                     "that is in no bond",
		ports + bond + `, vlans: [{name: bond0, id: 7, link: b}]`:                                 "cannot have the name of",
		ports + bond + `, vlans: [{name: v, id: 7, link: b}, {name: w, id: 7, link: b}]`:          "each VLAN id only once",
		ports + bond + `, vlans: [{name: v, id: 4095, link: b}]`:                                  "4094",
		one + `dhcp4: true}], ` + bond:                                                            "give them to the bond",
		one + `addresses: [{}]}]`:                                                                 "exactly one of fromPool and address",
		one + `addresses: [{address: 192.0.2.7}]}]`:                                               "prefix length",
		one + `dhcp4: true, routes: [{to: "::/0", via: 192.0.2.1}]}]`:                             "both be IPv4",
		one + `dhcp4: true}], dns: {servers: [localhost]}`:                                        "must be an IP address",
		`ethernets: [{name: a, dhcp4: true, match: {}}]`:                                          "at least 1 properties",
		`ethernets: [{name: a, dhcp4: true, match: {macAddresses: ["aa:bb"]}}]`:                   "macAddresses",
		`ethernets: [{name: "a b", dhcp4: true, match: {macAddresses: ["aa:*"]}}]`:                "name",
	} {
		_, err := admit(t, infrav1.Beskar7MachineKind, machine+", network: {"+network+"}")
		if want == "" {
			assert.NoError(t, err, network)
		} else {
			assert.ErrorContains(t, err, want, network)
		}
	}
}
