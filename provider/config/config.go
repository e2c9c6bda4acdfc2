// Package config holds the provider's kustomize manifests, and renders them.
package config

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

//go:generate go tool controller-gen crd paths=../../api/v1beta2 output:crd:dir=crd/bases
//go:generate go tool controller-gen rbac:roleName=capb7-manager paths=../internal/... output:rbac:dir=rbac
//go:generate go run -C ../cmd/reference .

// DefaultVersion is the provider's version in a lab, and a release's unless the user names
// another. They match so that clusterctl can use that release's templates in a lab.
const DefaultVersion = "v0.1.0"

// FS holds the manifests. The directory "default" is the kustomization to apply, and
// "clusterctl" is the same with clusterctl's variables in it. "templates" has what
// clusterctl generate cluster reads.
//
//go:embed clusterctl crd default manager rbac templates
var FS embed.FS

// Render builds a kustomization that refers to manifests, such as FS, as the directory "config".
func Render(ctx context.Context, kubectl string, manifests fs.FS, kustomization string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "beskar7-kustomize-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	err = errors.Join(os.CopyFS(filepath.Join(dir, "config"), manifests),
		os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	if err != nil {
		return nil, err
	}
	return RenderDir(ctx, kubectl, dir)
}

// RenderDir builds the kustomization in dir.
func RenderDir(ctx context.Context, kubectl, dir string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, kubectl, "kustomize", dir)
	cmd.Stderr = &stderr
	manifest, err := cmd.Output()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing; run make setup", kubectl)
	} else if err != nil {
		return nil, fmt.Errorf("rendering the provider's manifests: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return manifest, nil
}
