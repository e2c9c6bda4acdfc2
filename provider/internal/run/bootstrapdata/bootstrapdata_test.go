package bootstrapdata

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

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
		data, err := From(&corev1.Secret{Data: map[string][]byte{"value": []byte(c.value), "format": []byte(c.format)}}, c.source)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
		} else if assert.NoError(t, err) {
			assert.Equal(t, c.value, string(data))
		}
	}
}
