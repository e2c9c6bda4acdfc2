// Package images assembles the nodes and their containers from Debian's
// packages and the lab's helper files, so that the lab needs no registry.
package images

import (
	"context"
	"embed"
	"errors"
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

// Builder builds the images that only root can. They go into the owner's cache, and their paths into Spec.
type Builder struct {
	Paths  state.Paths
	Spec   *state.Spec
	Report progress.Reporter
}

// Systems builds the kind node and, as far as the spec asks for them, the kubeadm OS and the Debian OS.
func (b Builder) Systems(ctx context.Context) error {
	spec := b.Spec
	builds, ctx := errgroup.WithContext(ctx)
	builds.Go(func() error {
		node := debian.System{Suite: nodeSuite, Packages: nodePackages, Recipe: nodeRecipe, Directory: "node", Inputs: b.programs(false)}
		node.Inputs[path.Base(tools.KindBase)] = tools.Dir(spec.Tools).Path(tools.KindBase)
		dir, err := b.get(ctx, node.Key("node"), "kind node image", func(dir string, workspace debian.Workspace) error {
			return node.Bootstrap(ctx, workspace, filepath.Join(dir, nodeArchive))
		})
		spec.Images.Node = filepath.Join(dir, nodeArchive)
		return err
	})
	builds.Go(func() error { return b.KubeadmSystems(ctx) })
	if spec.DebianOS {
		builds.Go(func() error {
			dir, err := b.get(ctx, debianos.Key(), "Debian OS image", func(dir string, workspace debian.Workspace) error {
				return debianos.Write(ctx, dir, workspace, spec.Images.BootTools)
			})
			spec.Images.Debian = filepath.Join(dir, debianos.ImageFile)
			return err
		})
	}
	return builds.Wait()
}

// KubeadmSystems builds each kubeadm OS that the spec lacks, and whose container images it has.
func (b Builder) KubeadmSystems(ctx context.Context) (err error) {
	images := &b.Spec.Images
	if images.Kubeadm == "" && images.DNS != "" {
		recipe := kubeadm.Recipe{Name: "kubeadm", Programs: b.programs(false), ArchiveSets: []string{images.Kubernetes, images.DNS}}
		images.Kubeadm, err = b.kubeadmOS(ctx, recipe)
	}
	if images.PreviousKubeadm == "" && images.PreviousDNS != "" && err == nil {
		recipe := kubeadm.Recipe{Name: "kubeadm-previous", Programs: b.programs(true), ArchiveSets: []string{images.PreviousKubernetes, images.PreviousDNS}}
		images.PreviousKubeadm, err = b.kubeadmOS(ctx, recipe)
	}
	return err
}

func (b Builder) kubeadmOS(ctx context.Context, recipe kubeadm.Recipe) (string, error) {
	recipe.BootTools, recipe.Archives = b.Spec.Images.BootTools, b.Spec.Preload
	dir, err := b.get(ctx, recipe.Key(), recipe.Name+" OS image", func(dir string, workspace debian.Workspace) error {
		return recipe.Write(ctx, dir, workspace)
	})
	return filepath.Join(dir, kubeadm.ImageFile), err
}

// programs returns the files of a node's programs, by their names.
func (b Builder) programs(previous bool) map[string]string {
	programs := map[string]string{}
	for _, name := range []string{tools.Kubeadm, tools.Kubelet, tools.Kubectl} {
		file := name
		if previous {
			file = tools.Previous(name)
		}
		programs[path.Base(name)] = tools.Dir(b.Spec.Tools).Path(file)
	}
	return programs
}

func (b Builder) get(ctx context.Context, key cache.Key, what string, build func(dir string, workspace debian.Workspace) error) (string, error) {
	owner := b.Spec.Owner
	return cache.Dir(b.Spec.Cache).Get(ctx, key, func(dir string) error {
		return b.Report.Step(ctx, "Building the "+what+" (once)", func() error {
			workspace := debian.Workspace{Scratch: b.Paths.In(key.Name + "-build"), Log: b.Paths.Log(key.Name + "-image")}
			// The owner gets dir before the build too, and so can delete what a killed build leaves.
			return errors.Join(os.RemoveAll(workspace.Scratch), owner.Give(dir), build(dir, workspace), owner.Give(dir), os.RemoveAll(workspace.Scratch))
		})
	})
}
