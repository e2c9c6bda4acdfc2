package imageserver

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/ociimage"
)

func TestARegistryServesAnImageByItsTagAndItsDigests(t *testing.T) {
	program, archive := filepath.Join(t.TempDir(), "program"), filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, os.WriteFile(program, []byte("the program's bytes"), 0o600))
	require.NoError(t, ociimage.Image{Name: "example.com/dns/server:v1", Source: program, Program: "/server"}.WriteUncompressed(archive))
	var registry Registry
	require.NoError(t, registry.Add(archive))
	require.ErrorContains(t, registry.Add(program), program)
	get := func(path string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		registry.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v2/dns/server/"+path+"?ns=example.org", nil))
		return reply
	}

	assert.Equal(t, http.StatusNotFound, get("manifests/v2").Code)
	tagged := get("manifests/v1")
	assert.Equal(t, tagged.Body.String(), get("manifests/"+tagged.Header().Get("Docker-Content-Digest")).Body.String())
	manifest, err := v1.ParseManifest(tagged.Body)
	require.NoError(t, err)
	for want, blob := range map[string]v1.Descriptor{`"/server"`: manifest.Config, "the program's bytes": manifest.Layers[0]} {
		content := get("blobs/" + blob.Digest.String()).Body
		assert.Contains(t, content.String(), want)
		assert.Equal(t, blob.Digest, digestOf(content.Bytes()))
		assert.EqualValues(t, blob.Size, content.Len())
	}
}
