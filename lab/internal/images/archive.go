package images

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// writeArchive writes an image that runs one program: the file at source, placed
// at program, over the folder base if there is one. Its layer is not compressed,
// which saves seconds at each start of a lab.
func writeArchive(archive, imageName, base, source, program string) error {
	tag, err := name.NewTag(imageName, name.StrictValidation)
	if err != nil {
		return err
	}
	content, err := layer(base, source, program)
	if err != nil {
		return fmt.Errorf("image %s: %w", imageName, err)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{program}, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, static.NewLayer(content, types.DockerUncompressedLayer)); err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

func layer(base, source, program string) ([]byte, error) {
	binary, err := os.ReadFile(source)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	writer := tar.NewWriter(&content)
	if base != "" {
		if err := writer.AddFS(os.DirFS(base)); err != nil {
			return nil, err
		}
	}
	header := tar.Header{Name: strings.TrimPrefix(path.Clean(program), "/"), Mode: 0o755, Size: int64(len(binary))}
	if err := writer.WriteHeader(&header); err != nil {
		return nil, err
	}
	if _, err := writer.Write(binary); err != nil {
		return nil, err
	}
	err = writer.Close()
	return content.Bytes(), err
}
