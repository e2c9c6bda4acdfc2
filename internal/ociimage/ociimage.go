// Package ociimage writes container images of one program, without a container engine.
package ociimage

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image is an image for linux/amd64 with one layer.
type Image struct {
	// Name has a registry, a repository and a tag.
	Name string
	// Source is the file to put at Program, which is the entry point.
	Source, Program string
	// Base, if set, is a directory to start from. Its times and owners are kept.
	Base string
	// Files holds the content of more files, by their relative paths.
	Files map[string][]byte
	// User runs the program. The default is root.
	User   string
	Labels map[string]string
}

// WriteUncompressed writes an archive in Docker's format, the quickest to write and to load.
func (i Image) WriteUncompressed(archive string) error {
	tag, err := name.NewTag(i.Name, name.StrictValidation)
	if err != nil {
		return err
	}
	content, err := i.layer()
	if err != nil {
		return fmt.Errorf("image %s: %w", i.Name, err)
	}
	image, err := i.assemble(static.NewLayer(content, types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

func (i Image) assemble(layer v1.Layer) (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{i.Program}, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"},
			User: i.User, Labels: i.Labels,
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

var platform = v1.Platform{OS: "linux", Architecture: "amd64"}

func (i Image) layer() ([]byte, error) {
	binary, err := os.ReadFile(i.Source)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	writer := tar.NewWriter(&content)
	if i.Base != "" {
		if err := writer.AddFS(os.DirFS(i.Base)); err != nil {
			return nil, err
		}
	}
	if err := addFiles(writer, i.Files); err != nil {
		return nil, err
	}
	if err := addFile(writer, strings.TrimPrefix(path.Clean(i.Program), "/"), 0o755, binary); err != nil {
		return nil, err
	}
	err = writer.Close()
	return content.Bytes(), err
}

// addFiles adds files that anyone may read, and their directories, in a fixed order.
func addFiles(writer *tar.Writer, files map[string][]byte) error {
	directories := map[string]bool{}
	for file := range files {
		for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
			directories[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(directories)) {
		if err := writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}); err != nil {
			return err
		}
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := addFile(writer, file, 0o644, files[file]); err != nil {
			return err
		}
	}
	return nil
}

func addFile(writer *tar.Writer, name string, mode int64, content []byte) error {
	if err := writer.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := writer.Write(content)
	return err
}
