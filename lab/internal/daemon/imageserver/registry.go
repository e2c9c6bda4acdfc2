package imageserver

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// RegistryPrefix starts the paths of a Registry.
const RegistryPrefix = "/v2/"

// Registry is a read-only mirror of every container registry, which has only the lab's own
// images. From it a node gets those of Cluster API, the provider and the other Kubernetes version.
type Registry struct {
	// manifests are by "repository:tag" and by digest, and blobs by digest.
	manifests, blobs sync.Map
}

// member is a file in an archive.
type member struct {
	archive      string
	offset, size int64
}

// Add serves the images of an archive that ociimage has written.
func (r *Registry) Add(archive string) error {
	members, err := index(archive)
	if err != nil {
		return fmt.Errorf("reading %s: %w", archive, err)
	}
	var images tarball.Manifest
	if _, err := members["manifest.json"].decode(&images); err != nil {
		return fmt.Errorf("reading %s: %w", archive, err)
	}
	for _, image := range images {
		var config v1.ConfigFile
		digest, err := members[image.Config].decode(&config)
		if err != nil {
			return fmt.Errorf("reading %s: %w", archive, err)
		}
		manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: r.addBlob(members[image.Config], types.OCIConfigJSON, digest)}
		for i, layer := range image.Layers {
			manifest.Layers = append(manifest.Layers, r.addBlob(members[layer], types.OCIUncompressedLayer, config.RootFS.DiffIDs[i]))
		}
		text, _ := json.Marshal(manifest) // It has only strings and numbers.
		r.manifests.Store(digestOf(text).String(), text)
		for _, name := range image.RepoTags {
			_, withoutRegistry, _ := strings.Cut(name, "/")
			r.manifests.Store(withoutRegistry, text)
		}
	}
	return nil
}

func (r *Registry) addBlob(blob member, kind types.MediaType, digest v1.Hash) v1.Descriptor {
	r.blobs.Store(digest.String(), blob)
	return v1.Descriptor{MediaType: kind, Size: blob.size, Digest: digest}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// The path is /v2/REPOSITORY/KIND/REFERENCE.
	rest, reference := path.Split(strings.TrimPrefix(request.URL.Path, RegistryPrefix))
	repository, kind := path.Dir(path.Clean(rest)), path.Base(rest)
	if !strings.Contains(reference, ":") {
		reference = repository + ":" + reference
	}
	if manifest, found := r.manifests.Load(reference); found && kind == "manifests" {
		w.Header().Set("Content-Type", string(types.OCIManifestSchema1))
		w.Header().Set("Docker-Content-Digest", digestOf(manifest.([]byte)).String())
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(manifest.([]byte)))
		return
	}
	blob, found := r.blobs.Load(reference)
	if !found || kind != "blobs" {
		http.Error(w, "the lab has no such image; preload it", http.StatusNotFound)
		return
	}
	err := blob.(member).read(func(content *io.SectionReader) error {
		http.ServeContent(w, request, "", time.Time{}, content)
		return nil
	})
	if err != nil {
		http.Error(w, "the image cannot be read", http.StatusInternalServerError)
	}
}

func index(archive string) (map[string]member, error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	members, reader := map[string]member{}, tar.NewReader(file)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return members, nil
		} else if err != nil {
			return nil, err
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, err
		}
		members[header.Name] = member{archive, offset, header.Size}
	}
}

func (m member) read(use func(*io.SectionReader) error) error {
	file, err := os.Open(m.archive)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(io.NewSectionReader(file, m.offset, m.size))
}

// decode reads JSON, and returns its digest.
func (m member) decode(into any) (digest v1.Hash, _ error) {
	err := m.read(func(content *io.SectionReader) error {
		text, err := io.ReadAll(content)
		digest = digestOf(text)
		return errors.Join(err, json.Unmarshal(text, into))
	})
	return digest, err
}

func digestOf(content []byte) v1.Hash {
	digest, _, _ := v1.SHA256(bytes.NewReader(content)) // It reads memory.
	return digest
}
