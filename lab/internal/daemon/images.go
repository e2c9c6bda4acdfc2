package daemon

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/imageserver"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/vms/kubeadm"
)

const inspectorPath = "/inspector"

func imageURL(path string) string { return "http://" + network.Gateway.String() + path }

// catalog has the OS images that the lab serves.
type catalog struct {
	mu     sync.Mutex
	byName map[string]control.Image
	// kubeadm has the files of the lab's own kubeadm images, by their digests.
	kubeadm map[string]string
}

func (c *catalog) all() map[string]control.Image {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byName)
}

// osImage is one to serve.
type osImage struct {
	served, file string
	// redirected is as where a distribution's server leads to a mirror.
	redirected bool
	// kubeadm is the helper file whose version a kubeadm image has.
	kubeadm string
}

func kubeadmOS(built state.Images) osImage {
	return osImage{served: "kubeadm.raw.zst", file: built.Kubeadm, kubeadm: tools.Kubeadm}
}

func (d *daemon) startImageServer(ctx context.Context) error {
	files := map[string]string{}
	for _, name := range []string{"vmlinuz", "initrd.img", bootmedium.BaseFile} {
		files[path.Join(inspectorPath, name)] = filepath.Join(d.paths.Inspector(), name)
	}
	downloads, err := process.OpenLog(d.paths.Log("images"))
	if err != nil {
		return err
	}
	d.images = imageserver.New(files, downloads)
	d.osImages.byName, d.osImages.kubeadm = map[string]control.Image{}, map[string]string{}
	built := d.spec.Images
	all := map[string]osImage{
		control.TinyOS:     {served: "tiny.raw", file: built.Tiny},
		control.UnsignedOS: {served: "unsigned.raw", file: built.Unsigned},
		control.KubeadmOS:  kubeadmOS(built),
		control.DebianOS:   {served: "debian.qcow2", file: built.Debian, redirected: true},
		control.OwnOS:      {served: "own", file: d.spec.OSImage, redirected: true},
	}
	for name, file := range d.spec.OSImages {
		all[name] = osImage{served: "own/" + name, file: file, redirected: true}
	}
	for name, image := range all {
		if image.file != "" {
			err = errors.Join(err, d.serveOS(ctx, name, image))
		}
	}
	if err := errors.Join(err, d.mirror(built.Kubernetes, built.DNS, built.ClusterAPI, built.KubeadmProviders)); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/", d.images)
	routes.Handle(imageserver.RegistryPrefix, &d.registry)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute}
	return serve("image server", netip.AddrPortFrom(network.Gateway, network.ImagePort), server.Serve)
}

func (d *daemon) serveOS(ctx context.Context, name string, image osImage) (err error) {
	location := imageserver.OSPrefix + image.served
	d.images.Add(location, image.file)
	if image.redirected {
		location = imageserver.RedirectPrefix + location
	}
	entry := control.Image{URL: imageURL(location)}
	if entry.Digest, err = cache.FileDigest(image.file); err == nil && image.kubeadm != "" {
		entry.KubernetesVersion, err = images.KubernetesVersion(ctx, tools.Dir(d.spec.Tools), image.kubeadm)
	}
	if err != nil {
		return err
	}
	d.osImages.mu.Lock()
	defer d.osImages.mu.Unlock()
	if d.osImages.byName[name] = entry; image.kubeadm != "" {
		d.osImages.kubeadm[entry.Digest] = image.file
	}
	return nil
}

// mirror lets nodes pull the container images in some directories.
func (d *daemon) mirror(dirs ...string) (err error) {
	for _, archive := range archivesIn(dirs...) {
		err = errors.Join(err, d.registry.Add(archive))
	}
	return err
}

// existing leaves out the directories that the lab does not have yet.
func existing(dirs ...string) []string {
	return slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" })
}

func archivesIn(dirs ...string) (all []string) {
	for _, dir := range existing(dirs...) {
		archives, _ := filepath.Glob(filepath.Join(dir, "*.tar")) // The pattern is valid.
		all = append(all, archives...)
	}
	return all
}

// containerSystem is a sim.Config's System. It unpacks an image when a host first needs it.
func (d *daemon) containerSystem(ctx context.Context, host *host, digest string) (string, error) {
	d.osImages.mu.Lock()
	image := d.osImages.kubeadm[digest]
	d.osImages.mu.Unlock()
	if image == "" || !host.container {
		return "", nil
	}
	dir, err := cache.Dir(state.StoreRoot).Get(ctx, kubeadm.ContainerKey(image), func(dir string) error {
		return kubeadm.WriteContainer(ctx, image, dir, d.paths.Log("container-image"))
	})
	return filepath.Join(dir, kubeadm.ContainerRoot), err
}
