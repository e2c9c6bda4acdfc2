// Package image builds the kernel and ramdisk that a host boots to be inspected
// and deployed.
package image

import (
	"context"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/initramfs"
	"github.com/beskar7-lab/beskar7/internal/ramdisk"
)

// modules are the drivers for a virtual server. The inspector loads whichever
// of them match a device, so more hardware needs only more names here.
var modules = append([]string{"virtio_pci", "virtio_blk", "virtio_net", "virtio_rng"}, ramdisk.ButtonModules...)

// Build returns a folder in cacheDir that holds vmlinuz and initrd.img, with the
// inspector program at initBinary as the ramdisk's /init. It needs no root, and
// uses the network only to download Debian's kernel the first time.
func Build(ctx context.Context, cacheDir, initBinary string) (dir string, err error) {
	c := cache.Dir(cacheDir)
	kernel, err := debian.FetchKernel(ctx, c, debian.Bookworm, debian.CloudKernel)
	if err != nil {
		return "", err
	}
	recipe := initramfs.Recipe{Kernel: kernel, Init: initBinary, Modules: modules}
	return c.Get(ctx, recipe.Key("inspector"), recipe.Write)
}
