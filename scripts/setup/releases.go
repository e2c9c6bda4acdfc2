package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"
)

// releases says where upstream projects publish their programs, and limits a download.
type releases struct {
	kubernetes, tilt string

	maxSize int64
	timeout time.Duration
}

var upstream = releases{
	kubernetes: "https://dl.k8s.io/release",
	tilt:       "https://github.com/tilt-dev/tilt/releases/download",
	maxSize:    512 << 20,
	timeout:    20 * time.Minute,
}

// maxChecksumsSize bounds a file of checksums.
const maxChecksumsSize = 64 << 10

// kubernetesPackages has the conda-forge package of each program of a Kubernetes release.
var kubernetesPackages = map[string]string{
	"kube-apiserver": "kubernetes-server", "kube-controller-manager": "kubernetes-server", "kube-scheduler": "kubernetes-server",
	"kube-proxy": "kubernetes-node", "kubeadm": "kubernetes-node", "kubelet": "kubernetes-node", "kubectl": "kubernetes-client",
}

// kubernetes is one of those programs.
func (s *setup) kubernetes(name, version string) tool {
	url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", s.releases.kubernetes, version, runtime.GOARCH, name)
	return s.releases.tool(name, version, kubernetesPackages[name], url, url+".sha256")
}

const previousSuffix = "-previous"

// previousKubernetes is all of them, from the previous release.
func (s *setup) previousKubernetes() (tools []tool) {
	for _, name := range slices.Sorted(maps.Keys(kubernetesPackages)) {
		t := s.kubernetes(name, previousVersion)
		t.name, t.previous = name+previousSuffix, true
		tools = append(tools, t)
	}
	return tools
}

func (s *setup) tilt() tool {
	directory := s.releases.tilt + "/v" + tiltVersion
	url := fmt.Sprintf("%s/tilt.%s.linux.%s.tar.gz", directory, tiltVersion, strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1))
	return s.releases.tool("tilt", tiltVersion, "tilt", url, directory+"/checksums.txt")
}

// tool is the program at url, or the one of that name in the .tar.gz there.
func (r releases) tool(name, version, condaPackage, url, checksumsURL string) tool {
	return tool{
		name:         name,
		version:      pinned(version),
		condaPackage: condaPackage,
		progress:     "downloading " + url,
		create: func(ctx context.Context, path string) error {
			program, err := r.download(ctx, url, checksumsURL)
			if err == nil && strings.HasSuffix(url, ".tar.gz") {
				program, err = r.extract(program, name)
			}
			if err != nil {
				return err
			}
			return os.WriteFile(path, program, 0o755)
		},
	}
}

// download returns the file at url, and fails unless it matches the published checksum.
func (r releases) download(ctx context.Context, url, checksumsURL string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	checksums, err := get(ctx, checksumsURL, maxChecksumsSize)
	if err != nil {
		return nil, err
	}
	want := checksumOf(path.Base(url), string(checksums))
	if want == "" {
		return nil, fmt.Errorf("%s holds no SHA-256 for %s; is a proxy answering in its place?", checksumsURL, path.Base(url))
	}

	file, err := get(ctx, url, r.maxSize)
	if err != nil {
		return nil, err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(file)); got != want {
		return nil, fmt.Errorf("%s has the SHA-256 %s, but upstream published %s; try again, or from another network", url, got, want)
	}
	return file, nil
}

// get returns the body at url, which may have at most limit bytes.
func get(ctx context.Context, url string, limit int64) ([]byte, error) {
	const hint = "try again, or install micromamba to get it from conda-forge"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, hint)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s; %s", url, response.Status, hint)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(body)) > limit {
		err = fmt.Errorf("it is larger than %d bytes", limit)
	}
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w; %s", url, err, hint)
	}
	return body, nil
}

// checksumOf finds a file's SHA-256 in the output of sha256sum, or in a text
// that holds a bare digest. It returns "" if there is none.
func checksumOf(name, checksums string) string {
	for line := range strings.Lines(strings.TrimPrefix(checksums, "\ufeff")) {
		fields := strings.Fields(line)
		if len(fields) == 0 || len(fields) > 1 && strings.TrimPrefix(fields[1], "*") != name {
			continue
		}
		if digest, err := hex.DecodeString(fields[0]); err == nil && len(digest) == sha256.Size {
			return hex.EncodeToString(digest)
		}
	}
	return ""
}

// extract returns one file of a gzipped tar.
func (r releases) extract(archive []byte, name string) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	entries := tar.NewReader(io.LimitReader(plain, r.maxSize))
	for {
		entry, err := entries.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s in the release's archive: %w", name, err)
		}
		if path.Clean(entry.Name) == name && entry.Typeflag == tar.TypeReg {
			return io.ReadAll(entries)
		}
	}
}
