package state

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAddedImagesReplaceNoOthersAndReachNoOtherLab(t *testing.T) {
	paths, started := Paths{Dir: t.TempDir()}, Spec{Name: "mine", Minimal: true, Images: Images{Node: "node"}}
	require.NoError(t, paths.SaveSpec(started))
	first, second := started, started
	first.Images.Kubeadm, first.Images.PreviousKubeadm = "served", "previous"
	second.Images.Kubeadm, second.Images.DNS = "late", "dns"
	require.NoError(t, paths.AddImages(t.Context(), first))
	require.NoError(t, paths.AddImages(t.Context(), second))
	stored, err := paths.LoadSpec()
	require.NoError(t, err)
	assert.Equal(t, Images{Node: "node", Kubeadm: "served", PreviousKubeadm: "previous", DNS: "dns"}, stored.Images)

	require.NoError(t, paths.SaveSpec(Spec{Name: "mine", Sim: 6}))
	require.ErrorContains(t, paths.AddImages(t.Context(), first), "started anew")
	require.NoError(t, os.RemoveAll(paths.Dir))
	assert.ErrorContains(t, paths.AddImages(t.Context(), first), "has ended")
}
