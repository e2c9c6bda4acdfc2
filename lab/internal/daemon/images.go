package daemon

import (
	"context"
	"net/http"
	"net/netip"
	"path"
	"path/filepath"
	"time"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/imageserver"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

const inspectorPath = "/inspector"

func imageURL(path string) string { return "http://" + network.Gateway.String() + path }

func (d *daemon) startImageServer(ctx context.Context) (err error) {
	if d.version, err = images.KubernetesVersion(ctx, tools.Dir(d.spec.Tools)); err != nil {
		return err
	}
	files := map[string]string{}
	for _, name := range []string{"vmlinuz", "initrd.img"} {
		files[path.Join(inspectorPath, name)] = filepath.Join(d.paths.Inspector(), name)
	}
	d.osImages = map[string]control.Image{}
	for name, image := range map[string]struct{ served, file string }{
		control.TinyOS:    {"tiny.raw", d.spec.Images.Tiny},
		control.KubeadmOS: {"kubeadm.raw.zst", d.spec.Images.Kubeadm},
		control.OwnOS:     {"own", d.spec.OSImage},
	} {
		if image.file == "" {
			continue
		}
		digest, err := cache.FileDigest(image.file)
		if err != nil {
			return err
		}
		files[imageserver.OSPrefix+image.served] = image.file
		d.osImages[name] = control.Image{URL: imageURL(imageserver.OSPrefix + image.served), Digest: digest}
	}
	downloads, err := process.OpenLog(d.paths.Log("images"))
	if err != nil {
		return err
	}
	d.images = imageserver.New(files, downloads)
	server := &http.Server{Handler: d.images, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute}
	return serve("image server", netip.AddrPortFrom(network.Gateway, network.ImagePort), server.Serve)
}
