package cli

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundletest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func TestVersionsOfHelperFilesThatArePartlyMissing(t *testing.T) {
	bin := tools.Dir(t.TempDir())
	bundletest.Write(t, bin.Path(tools.Kubeadm), "program")
	bundletest.Write(t, bin.Path(tools.Record(tools.Kubeadm)), "1.34.3")
	bundletest.Write(t, bin.Path(tools.Record(tools.CAPICore)), "v1.14.2")

	var table, data strings.Builder
	require.NoError(t, printVersions(&table, "table", bin))
	assert.Contains(t, table.String(), versionLine()+"\n")
	assert.Contains(t, table.String(), "Kubernetes:    v1.34.3\nCluster API:   unknown; see b7lab doctor\n")

	require.NoError(t, printVersions(&data, "json", bin))
	var got map[string]any
	require.NoError(t, json.Unmarshal([]byte(data.String()), &got))
	assert.Subset(t, got, map[string]any{
		"release": "", "go": runtime.Version(), "helperFiles": string(bin), "kubernetes": "v1.34.3", "clusterAPI": "", "kind": "",
	})
}

func TestVersionRefusesAnUnknownFormat(t *testing.T) {
	cmd := (&app{}).version()
	require.NoError(t, cmd.Flags().Set("output", "yaml"))
	assert.ErrorAs(t, cmd.RunE(cmd, nil), &usageError{})
}
