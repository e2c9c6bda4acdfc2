package ignition

import (
	"encoding/base64"
	"strings"
	"testing"

	flatcar "github.com/flatcar/ignition/config/v2_3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Cluster API's kubeadm provider makes version 2.3, with this library. Debian's Ignition reads only version 3.
func TestFlatcarsParserTakesAWrappedConfigOfVersion2(t *testing.T) {
	const config = `{"ignition": {"version": "2.3.0"}}`
	wrapped, err := Wrap([]byte(config), File{"/etc/hostname", "a\n"})
	require.NoError(t, err)
	parsed, report, err := flatcar.Parse(wrapped)
	require.NoError(t, err)
	assert.Empty(t, report.Entries, "it warns of keys that it does not know")

	require.Len(t, parsed.Storage.Files, 1)
	assert.Equal(t, "root", parsed.Storage.Files[0].Filesystem)
	require.Len(t, parsed.Ignition.Config.Append, 1)
	included, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(parsed.Ignition.Config.Append[0].Source, "data:;base64,"))
	require.NoError(t, err)
	assert.Equal(t, config, string(included))
}

func TestOnlyAConfigHasAVersion(t *testing.T) {
	for _, data := range []string{"", "#cloud-config\n", "version: v1alpha1\n", `{"runcmd": []}`, `{"ignition": true}`} {
		assert.Empty(t, Version([]byte(data)), data)
	}
}
