package redfish

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

const firstNIC = fakebmc.SystemPath + "/EthernetInterfaces/0"

func TestParseMAC(t *testing.T) {
	for _, text := range []string{"52-54-00-00-00-0A", " 52:54:0:0:0:a\n", "5254.0000.000a", "52540000000A", "0x52540000000a", "52 54 00 00 00 0a"} {
		assert.Equal(t, mac, parseMAC(text), text)
	}
	for _, text := range []string{"", "N/A", "00:00:00:00:00:00", "FF:FF:FF:FF:FF:FF", "52:54:00:00:00", "52:54:00:00:00:0a:00:01"} {
		assert.Empty(t, parseMAC(text), text)
	}
}

func TestAnInterfaceWithPlaceholders(t *testing.T) {
	const body = `{"MacAddress":"00:00:00:00:00:00","PermanentMACAddress":"` + mac + `",
		"IPv4Addresses":[null,{"Address":"0.0.0.0"},{"Address":"127.0.0.7/8"}],"IPv6Addresses":[{"Address":"::"},{"Address":null}]}`
	system := newFixture(t, quirky(), serving(map[string]string{firstNIC: body})).probe()
	assert.Equal(t, []string{mac}, system.Details.MACAddresses)
	assert.Equal(t, []netip.Addr{netip.MustParseAddr("127.0.0.7")}, system.IPs)
}

func TestAWithheldInventoryIsNoFault(t *testing.T) {
	for name, fault := range map[string]fakebmc.Fault{
		"forbidden":   under("EthernetInterfaces", fakebmc.Status(http.StatusForbidden)),
		"unavailable": under("EthernetInterfaces", fakebmc.Status(http.StatusServiceUnavailable)),
		"hung":        under("EthernetInterfaces", fakebmc.Hang),
		"not JSON":    serving(map[string]string{firstNIC: "<html>"}),
		"blank":       serving(map[string]string{firstNIC: `{"MACAddress":""}`}),
	} {
		simulateCase(t, name, quirky(), fault, func(t *testing.T, r *fixture) {
			assert.True(t, r.probe().NICsUnknown)
		})
	}
}

func TestARefusedLoginEndsTheInventory(t *testing.T) {
	r := newFixture(t, quirky(fakebmc.BrokenNIC), under("EthernetInterfaces/", fakebmc.Status(http.StatusUnauthorized)))
	r.probeFails(infrav1.RedfishConnectionFailedReason)
	assert.NotEqual(t, firstNIC, r.Requests()[len(r.Requests())-1].Path)
}
