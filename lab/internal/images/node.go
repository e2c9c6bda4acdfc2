// Package images assembles the kind node and its containers from Debian's
// packages and the lab's helper files, so that the lab needs no registry.
package images

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/state"
	"github.com/beskar7-lab/beskar7/lab/internal/tools"
)

// nodeRecipe holds the script that turns a Debian system into a node, and the
// files that it adds.
//
//go:embed node
var nodeRecipe embed.FS

// Debian 12, because the systemd of Debian 13 does not start on cgroup v1.
const (
	nodeSuite    = debian.Bookworm
	nodePackages = "systemd,containerd,runc,containernetworking-plugins,iptables,nftables,conntrack,iproute2,ethtool,kmod,procps"
	nodeArchive  = "rootfs.tar"
	buildTimeout = 30 * time.Minute
)

// NodeBuild makes the root file system of a kind node. It needs root.
type NodeBuild struct {
	Cache cache.Dir
	Tools tools.Dir
	// Owner gets the cache entry.
	Owner state.Owner
	// Scratch is a folder to create and remove.
	Scratch string
	Log     string
}

// Run returns the path of the cached tar, and builds it if there is none.
func (b NodeBuild) Run(ctx context.Context, report progress.Reporter) (string, error) {
	key := cache.Key{Name: "node", Values: []string{nodeSuite, nodePackages}}
	for _, name := range []string{tools.KindBase, tools.Kubeadm, tools.Kubelet, tools.Kubectl} {
		key.Files = append(key.Files, b.Tools.Path(name))
	}
	err := fs.WalkDir(nodeRecipe, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := nodeRecipe.ReadFile(path)
		key.Values = append(key.Values, path, string(content))
		return err
	})
	if err != nil {
		return "", err
	}
	dir, err := b.Cache.Get(ctx, key, func(dir string) error {
		return report.Step(ctx, "Building the kind node image (once)", func() error {
			// Given before the build too, so that the owner can delete what a killed one leaves.
			return errors.Join(b.Owner.Give(dir), b.build(ctx, dir, key.Files), b.Owner.Give(dir), os.RemoveAll(b.Scratch))
		})
	})
	return filepath.Join(dir, nodeArchive), err
}

func (b NodeBuild) build(ctx context.Context, dir string, inputs []string) error {
	// Everything that the script reads is in its working folder, so no path of the
	// user's has to pass through the shell.
	if err := os.CopyFS(b.Scratch, nodeRecipe); err != nil {
		return err
	}
	for _, input := range inputs {
		if err := os.Symlink(input, filepath.Join(b.Scratch, "node", filepath.Base(input))); err != nil {
			return err
		}
	}
	target, err := debian.MmdebstrapArgs(nodeSuite, filepath.Join(dir, nodeArchive))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "mmdebstrap", append([]string{
		"--mode=root", "--variant=apt", "--include=" + nodePackages,
		`--dpkgopt=path-exclude=/usr/share/man/*`, `--dpkgopt=path-exclude=/usr/share/locale/*`,
		`--customize-hook=cd "$RECIPE" && sh customize.sh "$1"`,
	}, target...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+b.Scratch, "RECIPE="+filepath.Join(b.Scratch, "node"))
	// In namespaces of its own, a killed build takes its children and mounts along.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	if err := process.Run("mmdebstrap", b.Log, cmd); err != nil {
		return fmt.Errorf("%w\nThe build downloads Debian's packages: check the network, or set B7LAB_DEBIAN_MIRROR", err)
	}
	return nil
}
