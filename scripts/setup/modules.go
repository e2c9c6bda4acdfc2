package main

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// module is a Go module, as the file that requires it has it.
type module struct{ Path, Version, file string }

// modules are those that tools are made from.
type modules struct{ etcd, clusterAPI, kind module }

// requiredModules reads their versions, without the network.
func (s *setup) requiredModules(ctx context.Context) (modules, error) {
	found := modules{
		etcd:       module{Path: "go.etcd.io/etcd/server/v3", file: "scripts/setup/etcd.mod"},
		clusterAPI: module{Path: "sigs.k8s.io/cluster-api", file: "go.mod"},
		kind:       module{Path: "sigs.k8s.io/kind", file: "go.mod"},
	}
	for _, wanted := range []*module{&found.clusterAPI, &found.kind, &found.etcd} {
		var listed struct{ Require []module }
		if err := s.goJSON(ctx, &listed, "mod", "edit", "-json", wanted.file); err != nil {
			return modules{}, err
		}
		i := slices.IndexFunc(listed.Require, func(m module) bool { return m.Path == wanted.Path })
		if i < 0 {
			return modules{}, fmt.Errorf("%s does not require %s; run this in the root of the checkout", wanted.file, wanted.Path)
		}
		wanted.Version = listed.Require[i].Version
	}
	return found, nil
}

func (s *setup) goJSON(ctx context.Context, result any, args ...string) error {
	out, err := s.run(ctx, cmd(append([]string{"go"}, args...)...))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), result)
}

// goTool is a program among the tools of a module's file. It has flags only for the linker, so
// that it shares compiled packages with the project's own programs.
func (s *setup) goTool(name string, m module, dir string) tool {
	return tool{
		name:     name,
		version:  pinned(m.Version),
		compiled: true,
		progress: fmt.Sprintf("building %s %s (minutes, the first time)", name, m.Version),
		create: func(ctx context.Context, file string) error {
			// Cluster API's programs report this variable as their version.
			link := "-ldflags=-s -w -X " + m.Path + "/version.gitVersion=" + m.Version
			_, err := s.run(ctx, cmd("go", "build", "-modfile="+m.file, link, "-o", file, path.Join(m.Path, dir)).withEnv("CGO_ENABLED=0", "GOWORK=off"))
			return err
		},
	}
}

// goInstall is a program that stays out of go.mod, so that its dependencies do
// not move the project's.
func (s *setup) goInstall(name, version, modulePath, condaPackage string) tool {
	return tool{
		name:         name,
		version:      pinned(version),
		condaPackage: condaPackage,
		progress:     fmt.Sprintf("building %s %s (minutes, the first time)", name, version),
		create: func(ctx context.Context, file string) error {
			install := cmd("go", "install", modulePath+"/cmd/"+name+"@v"+version)
			_, err := s.run(ctx, install.withEnv("CGO_ENABLED=0", "GOBIN="+filepath.Dir(file)))
			return err
		},
	}
}

// fromSource is a file that is made from a module's directory in Go's module cache.
func (s *setup) fromSource(name string, m module, verb string, content func(ctx context.Context, source string) (string, error)) tool {
	return tool{
		name:     name,
		version:  pinned(m.Version),
		progress: verb + " " + name + " " + m.Version,
		create: func(ctx context.Context, file string) error {
			var download struct{ Dir string }
			if err := s.goJSON(ctx, &download, "mod", "download", "-json", m.Path); err != nil {
				return err
			}
			text, err := content(ctx, download.Dir)
			if err != nil {
				return err
			}
			return os.WriteFile(file, []byte(text), 0o644)
		},
	}
}

// manifests is a module's kustomize directory, rendered by the toolbox's kubectl.
func (s *setup) manifests(name string, m module, dir string) tool {
	return s.fromSource(name, m, "rendering", func(ctx context.Context, source string) (string, error) {
		return s.run(ctx, cmd(s.box.path("kubectl"), "kustomize", filepath.Join(source, dir)))
	})
}

// kindBase is the files that kind adds to a node's root directory.
func (s *setup) kindBase(kind module) tool {
	return s.fromSource("kind-base.tar", kind, "packing", func(_ context.Context, source string) (string, error) {
		archive, err := packNodeFiles(os.DirFS(filepath.Join(source, "images/base/files")))
		return string(archive), err
	})
}

// packNodeFiles returns a tar that depends on the files' names and content
// alone. A module has no modes, so a file's directory says whether it is a program.
func packNodeFiles(files fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	entries := tar.NewWriter(&archive)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return entries.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(content))}
		if strings.HasPrefix(name, "usr/local/bin/") || strings.HasPrefix(name, "kind/bin/") {
			header.Mode = 0o755
		}
		if err := entries.WriteHeader(header); err != nil {
			return err
		}
		_, err = entries.Write(content)
		return err
	})
	if err == nil {
		err = entries.Close()
	}
	return archive.Bytes(), err
}
