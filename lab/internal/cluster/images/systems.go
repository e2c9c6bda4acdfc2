// Package images assembles the nodes and their containers from Debian's
// packages and the lab's helper files, so that the lab needs no registry.
package images

import (
	"context"
	"embed"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/vms/debianos"
	"github.com/beskar7-lab/beskar7/vms/kubeadm"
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
)

// BuildSystems fills in the images that only root can build: the kind node, the kubeadm
// OS and, if the spec asks for it, the Debian OS. They go into the owner's cache.
func BuildSystems(ctx context.Context, paths state.Paths, spec *state.Spec, report progress.Reporter) error {
	bin := tools.Dir(spec.Tools)
	programs := map[string]string{}
	for _, name := range []string{tools.Kubeadm, tools.Kubelet, tools.Kubectl} {
		programs[path.Base(name)] = bin.Path(name)
	}
	get := func(ctx context.Context, key cache.Key, what string, build func(dir string, workspace debian.Workspace) error) (string, error) {
		return cache.Dir(spec.Cache).Get(ctx, key, func(dir string) error {
			return report.Step(ctx, "Building the "+what+" (once)", func() error {
				workspace := debian.Workspace{Scratch: paths.In(key.Name + "-build"), Log: paths.Log(key.Name + "-image")}
				// The owner gets dir before the build too, and so can delete what a killed build leaves.
				return errors.Join(spec.Owner.Give(dir), build(dir, workspace), spec.Owner.Give(dir), os.RemoveAll(workspace.Scratch))
			})
		})
	}

	builds, ctx := errgroup.WithContext(ctx)
	builds.Go(func() error {
		node := debian.System{Suite: nodeSuite, Packages: nodePackages, Recipe: nodeRecipe, Directory: "node", Inputs: maps.Clone(programs)}
		node.Inputs[path.Base(tools.KindBase)] = bin.Path(tools.KindBase)
		dir, err := get(ctx, node.Key("node"), "kind node image", func(dir string, workspace debian.Workspace) error {
			return node.Bootstrap(ctx, workspace, filepath.Join(dir, nodeArchive))
		})
		spec.Images.Node = filepath.Join(dir, nodeArchive)
		return err
	})
	builds.Go(func() error {
		recipe := kubeadm.Recipe{
			Programs: programs, BootTools: spec.Images.BootTools, Archives: spec.Preload,
			ArchiveSets: []string{spec.Images.Kubernetes, spec.Images.DNS},
		}
		dir, err := get(ctx, recipe.Key(), "kubeadm OS image", func(dir string, workspace debian.Workspace) error {
			return recipe.Write(ctx, dir, workspace)
		})
		spec.Images.Kubeadm = filepath.Join(dir, kubeadm.ImageFile)
		return err
	})
	if spec.DebianOS {
		builds.Go(func() error {
			dir, err := get(ctx, debianos.Key(), "Debian OS image", func(dir string, workspace debian.Workspace) error {
				return debianos.Write(ctx, dir, workspace, spec.Images.BootTools)
			})
			spec.Images.Debian = filepath.Join(dir, debianos.ImageFile)
			return err
		})
	}
	return builds.Wait()
}
