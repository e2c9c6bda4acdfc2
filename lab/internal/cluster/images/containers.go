package images

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/ociimage"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Names of the lab's own container images. Nothing is ever pulled from repository.
const (
	repository = "b7lab.local"
	Node       = repository + "/node:dev"
	Manager    = repository + "/beskar7-manager:dev"
	// pause is also named in the node's containerd configuration.
	pause = repository + "/pause:dev"
)

// Controller names the image of one of Cluster API's controllers.
func Controller(tool string) string { return repository + "/" + path.Base(tool) + ":dev" }

// containerFormat must change whenever the same inputs would give other archives.
const containerFormat = "2"

// Some builds of the Kubernetes binaries need the dynamic loader, and kube-proxy
// runs nft or iptables.
var (
	libcPackages  = []string{"libc6"}
	proxyPackages = []string{
		"libc6", "nftables", "libnftables1", "libnftnl11", "libmnl0", "libxtables12",
		"libjansson4", "libgmp10", "libedit2", "libtinfo6", "libbsd0", "libmd0",
		"iptables", "libip4tc2", "libip6tc2", "libnetfilter-conntrack3", "libnfnetlink0",
		// Without its /etc/protocols, nft lists "tcp" as "6". In its hourly sync,
		// kube-proxy then takes each Service's entry for a stale one, and deletes it.
		"netbase",
	}
)

// container is an image of one program.
type container struct {
	// name is the image's name. Without a tag, the name that kubeadm lists is used.
	name string
	// tool is the helper file to put at program.
	tool, program string
	packages      []string
}

// Set is a group of images that are needed together.
type Set struct {
	name       string
	containers []container
	// kubeadm is the helper file that names the images.
	kubeadm string
}

// Previous returns the set for the previous minor version of Kubernetes.
func (s Set) Previous() Set {
	previous := Set{s.name + "-previous", slices.Clone(s.containers), tools.Previous(s.kubeadm)}
	for i, image := range s.containers {
		previous.containers[i].tool = tools.Previous(image.tool)
	}
	return previous
}

var (
	// Kubernetes is what every cluster runs.
	Kubernetes = Set{"kubernetes", []container{
		{"kube-apiserver", tools.KubeAPIServer, "/usr/local/bin/kube-apiserver", libcPackages},
		{"kube-controller-manager", tools.KubeControllerManager, "/usr/local/bin/kube-controller-manager", libcPackages},
		{"kube-scheduler", tools.KubeScheduler, "/usr/local/bin/kube-scheduler", libcPackages},
		{"kube-proxy", tools.KubeProxy, "/usr/local/bin/kube-proxy", proxyPackages},
		{"etcd", tools.Etcd, "/usr/local/bin/etcd", nil},
		{"pause", tools.Pause, "/pause", nil},
		{pause, tools.Pause, "/pause", nil},
	}, tools.Kubeadm}
	// DNS is for workload clusters.
	DNS = Set{"dns", []container{{"coredns", tools.CoreDNS, "/coredns", nil}}, tools.Kubeadm}
	// ClusterAPI is for management clusters.
	ClusterAPI = Set{"cluster-api", []container{{Controller(tools.CAPICore), tools.CAPICore, "/manager", nil}}, tools.Kubeadm}
	// KubeadmProviders is for those that make workload clusters.
	KubeadmProviders = Set{"capi-kubeadm", []container{
		{Controller(tools.CAPIBootstrap), tools.CAPIBootstrap, "/manager", nil},
		{Controller(tools.CAPIControlPlane), tools.CAPIControlPlane, "/manager", nil},
	}, tools.Kubeadm}
)

// Build returns a cached directory with an archive for each image.
func (s Set) Build(ctx context.Context, c cache.Dir, bin tools.Dir) (string, error) {
	version, err := KubernetesVersion(ctx, bin, s.kubeadm)
	if err != nil {
		return "", err
	}
	key := cache.Key{Name: "containers-" + s.name, Values: []string{containerFormat, nodeSuite, version, fmt.Sprint(s.containers)}}
	for _, image := range s.containers {
		key.Files = append(key.Files, bin.Path(image.tool))
	}
	return c.Get(ctx, key, func(dir string) error {
		// Without a version, kubeadm would ask the internet for the latest.
		wanted, err := runKubeadm(ctx, bin, s.kubeadm, "config", "images", "list", "--kubernetes-version", version)
		if err != nil {
			return err
		}
		for i, image := range s.containers {
			for name := range strings.FieldsSeq(wanted) {
				if strings.HasPrefix(path.Base(name), image.name+":") {
					image.name = name
				}
			}
			if err := image.write(ctx, c, bin, filepath.Join(dir, fmt.Sprintf("%d-%s.tar", i, path.Base(image.tool)))); err != nil {
				return err
			}
		}
		return nil
	})
}

// write leaves the image's layer uncompressed, which saves seconds at each start of a lab.
func (i container) write(ctx context.Context, c cache.Dir, bin tools.Dir, archive string) error {
	image := ociimage.Image{Name: i.name, Source: bin.Path(i.tool), Program: i.program}
	if i.packages == nil {
		return image.WriteUncompressed(archive)
	}
	packages, err := debian.Packages(ctx, c, nodeSuite, i.packages...)
	if err != nil {
		return err
	}
	image.Base = archive + ".base"
	if err := os.CopyFS(image.Base, os.DirFS(packages)); err != nil {
		return err
	}
	if slices.Contains(i.packages, "iptables") {
		// Installing the package would make these links.
		for _, command := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
			err = errors.Join(err, os.Symlink("xtables-nft-multi", filepath.Join(image.Base, "usr/sbin", command)))
		}
	}
	return errors.Join(err, image.WriteUncompressed(archive), os.RemoveAll(image.Base))
}

// WriteManager writes the provider's image. It is not cached, as it changes with
// every build and takes no longer to write than to hash.
func WriteManager(archive string, bin tools.Dir) error {
	return ociimage.Image{Name: Manager, Source: bin.Path(tools.Manager), Program: "/manager"}.WriteUncompressed(archive)
}

// KubernetesVersion returns that of the helper file kubeadm, as in "v1.34.3".
func KubernetesVersion(ctx context.Context, bin tools.Dir, kubeadm string) (string, error) {
	return runKubeadm(ctx, bin, kubeadm, "version", "-o", "short")
}

func runKubeadm(ctx context.Context, bin tools.Dir, kubeadm string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, bin.Path(kubeadm), args...).Output()
	if err != nil || len(out) == 0 {
		return "", fmt.Errorf("%s does not run (%w); %s", bin.Path(kubeadm), err, bin.Remedy())
	}
	return strings.TrimSpace(string(out)), nil
}

// Unzip copies a user's archive, without its gzip compression if it has any.
func Unzip(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	var plain io.Reader
	if plain, err = gzip.NewReader(source); errors.Is(err, gzip.ErrHeader) {
		plain = source
		_, err = source.Seek(0, io.SeekStart)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", from, err)
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(target, plain); err != nil {
		err = fmt.Errorf("copying %s: %w", from, err)
	}
	return errors.Join(err, target.Close())
}
