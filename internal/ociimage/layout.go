package ociimage

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Layout returns a tar of an OCI image layout, with a compressed layer. Without
// a Base, the same image always gives the same bytes.
func (i Image) Layout() ([]byte, error) {
	files, err := i.layoutFiles()
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", i.Name, err)
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	err = errors.Join(addFiles(writer, files), writer.Close())
	return archive.Bytes(), err
}

func (i Image) layoutFiles() (map[string][]byte, error) {
	content, err := i.layer()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(content)
	if err := errors.Join(err, packer.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(packed.Bytes())), nil
	}, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	image, err := i.assemble(layer)
	if err != nil {
		return nil, err
	}
	image = mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON)
	config, configErr := image.RawConfigFile()
	manifest, manifestErr := image.RawManifest()
	digest, digestErr := image.Digest()
	if err := errors.Join(configErr, manifestErr, digestErr); err != nil {
		return nil, err
	}

	files := map[string][]byte{"oci-layout": []byte(`{"imageLayoutVersion":"1.0.0"}`)}
	addBlob := func(blob []byte) string {
		name := fmt.Sprintf("blobs/sha256/%x", sha256.Sum256(blob))
		files[name] = blob
		return name
	}
	addBlob(manifest)
	files["index.json"], err = json.Marshal(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex,
		Manifests: []v1.Descriptor{{
			MediaType: types.OCIManifestSchema1, Digest: digest, Size: int64(len(manifest)), Platform: &platform,
			// podman and skopeo read the first, and containerd the second.
			Annotations: map[string]string{"org.opencontainers.image.ref.name": i.Name, "io.containerd.image.name": i.Name},
		}},
	})
	if err != nil {
		return nil, err
	}
	// For programs that know only Docker's format.
	files["manifest.json"], err = json.Marshal(tarball.Manifest{
		{Config: addBlob(config), RepoTags: []string{i.Name}, Layers: []string{addBlob(packed.Bytes())}},
	})
	return files, err
}
