package cli

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func TestVersionsOfHelperFilesThatArePartlyMissing(t *testing.T) {
	bin := tools.Dir(t.TempDir())
	filetest.Write(t, bin.Path(tools.Kubeadm), "program")
	filetest.Write(t, bin.Path(tools.Record(tools.Kubeadm)), "1.34.3")
	filetest.Write(t, bin.Path(tools.Record(tools.CAPICore)), "v1.14.2")

	table, err := versions("table", bin)
	require.NoError(t, err)
	assert.Contains(t, table, versionLine()+"\n")
	assert.Contains(t, table, "Kubernetes:    v1.34.3\nCluster API:   unknown; see b7lab doctor\n")

	data, err := versions("json", bin)
	require.NoError(t, err)
	var got map[string]any
	require.NoError(t, json.Unmarshal([]byte(data), &got))
	assert.Subset(t, got, map[string]any{
		"release": "", "go": runtime.Version(), "helperFiles": string(bin), "kubernetes": "v1.34.3", "clusterAPI": "", "kind": "",
	})
}
