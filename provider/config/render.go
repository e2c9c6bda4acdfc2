package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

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
