package tilt

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

const manifests = "provider/config"

// A stamp file holds the digest of the input of its step's last successful run.
const (
	generatedStamp = "generated"
	appliedStamp   = "applied"
)

func (l *Loop) stamp(name string) string { return l.paths.In("dev", "stamps", name) }

// generate runs the generators only if their input has changed, since they take seconds.
func (l *Loop) generate(ctx context.Context) error {
	return l.ifChanged(generatedStamp, generatorInput, func() error {
		return l.step(ctx, "Generating the CRDs, RBAC and deep-copy code", func() error {
			return rollBackOnFailure(func() error { return l.runGo(ctx, "generate", "./api/...", "./"+manifests) })
		})
	})
}

// applyManifests applies the checkout's manifests, if they have changed.
func (l *Loop) applyManifests(ctx context.Context) error {
	return l.ifChanged(appliedStamp, manifestInput, func() error {
		return l.step(ctx, "Applying the CRDs and RBAC", func() error {
			return l.eachCluster(ctx, func(_ string, target deploy.Target) error {
				return target.UpdateProvider(ctx, l.bin.Path(tools.Kubectl), os.DirFS(manifests))
			})
		})
	})
}

// generatorInput returns the part of a file that the generators depend on.
func generatorInput(path string, content []byte) (part []byte) {
	switch {
	case filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || isGenerated(path):
		return nil
	case strings.HasPrefix(path, "api/") || filepath.Dir(path) == manifests:
		return content
	}
	for line := range bytes.Lines(content) {
		if bytes.Contains(line, []byte("+kubebuilder:")) {
			part = append(part, line...)
		}
	}
	return part
}

func manifestInput(path string, content []byte) []byte {
	if strings.HasPrefix(path, manifests+"/") && filepath.Ext(path) == ".yaml" {
		return content
	}
	return nil
}

func isGenerated(path string) bool {
	return strings.HasPrefix(filepath.Base(path), "zz_generated.") || filepath.Dir(path) == manifests+"/crd/bases" || path == manifests+"/rbac/role.yaml"
}

// ifChanged calls do unless the input's digest matches the stamp. The digest is taken
// before do, so that a file saved meanwhile causes another run.
func (l *Loop) ifChanged(stamp string, input func(path string, content []byte) []byte, do func() error) error {
	checkout, err := os.Getwd()
	if err != nil {
		return err
	}
	sum := sha256.New()
	err = eachSource(func(path string, content []byte) {
		if part := input(path, content); part != nil {
			fmt.Fprintf(sum, "%s %d %s", path, len(part), part)
		}
	})
	digest := fmt.Appendf(nil, "%s %x", checkout, sum.Sum(nil))
	if last, _ := os.ReadFile(l.stamp(stamp)); err != nil || bytes.Equal(last, digest) {
		return err
	}
	// A step that fails halfway must be done again, even with the old input.
	if err := errors.Join(os.MkdirAll(l.stamp(""), 0o755), os.RemoveAll(l.stamp(stamp))); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return os.WriteFile(l.stamp(stamp), digest, 0o644)
}

// rollBackOnFailure puts the generated files back if generate fails. After a syntax error,
// the generators write incomplete files.
func rollBackOnFailure(generate func() error) error {
	before := map[string][]byte{}
	err := eachSource(func(path string, content []byte) {
		if isGenerated(path) {
			before[path] = content
		}
	})
	if err != nil {
		return err
	}
	if err = generate(); err != nil {
		for path, content := range before {
			err = errors.Join(err, os.WriteFile(path, content, 0o644))
		}
	}
	return err
}

func eachSource(visit func(path string, content []byte)) (errs error) {
	for _, root := range []string{"api", "provider"} {
		errs = errors.Join(errs, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			var content []byte
			if extension := filepath.Ext(path); err == nil && entry.Type().IsRegular() && (extension == ".go" || extension == ".yaml") {
				if content, err = os.ReadFile(path); err == nil {
					visit(path, content)
				}
			}
			if errors.Is(err, fs.ErrNotExist) { // An editor is replacing it, and Tilt will call again.
				return nil
			}
			return err
		}))
	}
	return errs
}
