package bootstrapdata

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestIgnitionIsServedUnlessItWouldBeIgnored(t *testing.T) {
	const config = `{"ignition": {"version": "2.3.0"}}`
	for _, c := range []struct {
		value, format string
		source        wire.DataSource
		refusal       string
	}{
		{config, "ignition", "", ""},
		{config, "", wire.ConfigDrive, ""},
		{config, "", wire.NoCloud, "does not read NoCloud"},
		{"variant: fcos", "ignition", "", "must be JSON"},
	} {
		data, err := From(&corev1.Secret{Data: map[string][]byte{"value": []byte(c.value), "format": []byte(c.format)}}, OS{DataSource: c.source})
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
		} else if assert.NoError(t, err) {
			assert.Equal(t, c.value, string(data))
		}
	}
}

func TestIgnitionIsRefusedWithANetworkThatItWouldIgnore(t *testing.T) {
	const (
		plain    = `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "/etc/motd"}]}}`
		keyFile  = `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "/etc/NetworkManager/system-connections/a.nmconnection"}]}}`
		unitFile = `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "/etc/systemd/network/00-a.network"}]}}`
		unit     = `{"ignition": {"version": "2.3.0"}, "networkd": {"units": [{"name": "00-a.network"}]}}`
	)
	static, template := infrav1.Beskar7MachineSpec{StaticIP: "192.0.2.7:::24"}, infrav1.Beskar7MachineSpec{Network: &infrav1.Network{}}
	for _, c := range []struct {
		value           string
		machine         infrav1.Beskar7MachineSpec
		secret, ignored string
	}{
		{plain, static, "", "the machine's staticIP"},
		{plain, template, "net", "the host's networkDataSecretRef"},
		{unit, template, "", "the machine's network"},
		{keyFile, static, "", ""},
		{unitFile, static, "", ""},
		{unit, template, "net", ""},
		{"#cloud-config", template, "", ""},
	} {
		os := OSOf(&infrav1.Beskar7Machine{Spec: c.machine}, &infrav1.PhysicalHost{Spec: infrav1.PhysicalHostSpec{NetworkDataSecretRef: c.secret}})
		if _, err := From(&corev1.Secret{Data: map[string][]byte{"value": []byte(c.value)}}, os); c.ignored == "" {
			assert.NoError(t, err, c.value)
		} else {
			assert.ErrorContains(t, err, "would ignore "+c.ignored)
		}
	}
}
