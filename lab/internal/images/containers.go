package images

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/lab/internal/tools"
)

// Names of the container images. Nothing is ever pulled from Repository.
const (
	Repository = "b7lab.local"
	CAPICore   = Repository + "/cluster-api:dev"
	Manager    = Repository + "/beskar7-manager:dev"
	// pause is also named in the node's containerd configuration.
	pause = Repository + "/pause:dev"
)

// containerFormat must change whenever the same inputs would give other archives.
const containerFormat = "1"

// Some builds of the Kubernetes binaries need the dynamic loader, and kube-proxy
// runs nft.
var (
	libcPackages = []string{"libc6"}
	nftPackages  = []string{
		"libc6", "nftables", "libnftables1", "libnftnl11", "libmnl0", "libxtables12",
		"libjansson4", "libgmp10", "libedit2", "libtinfo6", "libbsd0", "libmd0",
	}
)

// container is an image of one program.
type container struct {
	// name is the image's; if it has no tag, it takes the one that kubeadm asks for.
	name string
	// tool is the helper file to put at program.
	tool, program string
	packages      []string
}

var nodeContainers = []container{
	{"kube-apiserver", tools.KubeAPIServer, "/usr/local/bin/kube-apiserver", libcPackages},
	{"kube-controller-manager", tools.KubeControllerManager, "/usr/local/bin/kube-controller-manager", libcPackages},
	{"kube-scheduler", tools.KubeScheduler, "/usr/local/bin/kube-scheduler", libcPackages},
	{"kube-proxy", tools.KubeProxy, "/usr/local/bin/kube-proxy", nftPackages},
	{"etcd", tools.Etcd, "/usr/local/bin/etcd", nil},
	{pause, tools.Pause, "/pause", nil},
	{CAPICore, tools.CAPICore, "/manager", nil},
}

// Containers returns a cached folder with an archive for each image that a
// cluster runs, except the provider's.
func Containers(ctx context.Context, c cache.Dir, bin tools.Dir) (string, error) {
	key := cache.Key{Name: "containers", Values: []string{containerFormat, nodeSuite, fmt.Sprint(nodeContainers)}}
	for _, image := range nodeContainers {
		key.Files = append(key.Files, bin.Path(image.tool))
	}
	return c.Get(ctx, key, func(dir string) error {
		wanted, err := kubeadmImages(ctx, bin)
		if err != nil {
			return err
		}
		for _, image := range nodeContainers {
			name, base := image.name, ""
			if tagged, ok := wanted[name]; ok {
				name = tagged
			}
			if image.packages != nil {
				if base, err = debian.Packages(ctx, c, nodeSuite, image.packages...); err != nil {
					return err
				}
			}
			archive := filepath.Join(dir, path.Base(image.tool)+".tar")
			if err := writeArchive(archive, name, base, bin.Path(image.tool), image.program); err != nil {
				return err
			}
		}
		return nil
	})
}

// WriteManager writes the provider's image. It is not cached, as it changes with
// every build and takes no longer to write than to hash.
func WriteManager(archive string, bin tools.Dir) error {
	return writeArchive(archive, Manager, "", bin.Path(tools.Manager), "/manager")
}

// kubeadmImages maps each control-plane component to the image that kubeadm wants.
func kubeadmImages(ctx context.Context, bin tools.Dir) (map[string]string, error) {
	kubeadm := func(args ...string) ([]string, error) {
		out, err := exec.CommandContext(ctx, bin.Path(tools.Kubeadm), args...).Output()
		if err != nil || len(out) == 0 {
			return nil, fmt.Errorf("%s does not run (%w); delete it and run make setup", bin.Path(tools.Kubeadm), err)
		}
		return strings.Fields(string(out)), nil
	}
	// Without a version, kubeadm would ask the internet for the latest.
	version, err := kubeadm("version", "-o", "short")
	if err != nil {
		return nil, err
	}
	names, err := kubeadm("config", "images", "list", "--image-repository", Repository, "--kubernetes-version", version[0])
	wanted := map[string]string{}
	for _, name := range names {
		component, _, _ := strings.Cut(path.Base(name), ":")
		wanted[component] = name
	}
	return wanted, err
}
