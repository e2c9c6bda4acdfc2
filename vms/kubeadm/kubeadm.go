// Package kubeadm builds an OS on which stock kubeadm bootstrap data works:
// Debian with cloud-init, containerd, keepalived and the images of a control plane.
// It is for the lab's isolated network only, since its serial console is root's shell.
package kubeadm

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/vms/internal/bootdisk"
)

// ImageFile is the whole-disk image that Write leaves in its directory.
const ImageFile = "kubeadm.raw.zst"

//go:embed system
var recipe embed.FS

const (
	packages = "systemd,systemd-sysv,udev,dbus,linux-image-amd64,initramfs-tools,zstd,e2fsprogs,fdisk," +
		"cloud-init,cloud-guest-utils,sudo,keepalived,curl," +
		"containerd,runc,containernetworking-plugins,iptables,conntrack,iproute2,ethtool,kmod,procps,openssl"
	// Hardening is slow on an emulated CPU, and protects nothing here.
	kernelArgs = "root=LABEL=root rw net.ifnames=0 mitigations=off audit=0 nokaslr norandmaps init_on_alloc=0 randomize_kstack_offset=off cryptomgr.notests preempt=none" +
		// Other clocks are slow to emulate, and the check of the timer fails if QEMU stalls.
		" tsc=reliable clocksource=tsc no_timer_check"
)

// BootTools returns a directory for Recipe.BootTools. It needs no root.
func BootTools(ctx context.Context, cacheDir string) (string, error) {
	return bootdisk.Tools(ctx, cache.Dir(cacheDir))
}

// Recipe is what goes into the OS beside Debian.
type Recipe struct {
	// Name is that of its entry in the cache.
	Name string
	// Programs maps "kubeadm", "kubelet" and "kubectl" to their files.
	Programs map[string]string
	// ArchiveSets are directories of container image archives, each named by the hash of
	// its content. Between them they hold all that kubeadm config images list prints.
	ArchiveSets []string
	// Archives are more such files.
	Archives  []string
	BootTools string
}

func (r Recipe) system() debian.System {
	inputs := maps.Clone(r.Programs)
	for i, archive := range r.Archives {
		inputs[fmt.Sprintf("archive-%d", i)] = archive
	}
	return debian.System{Suite: debian.Bookworm, Packages: packages, Recipe: recipe, Directory: "system", Inputs: inputs}
}

// Key returns the image's cache key.
func (r Recipe) Key() cache.Key {
	values := []string{bootdisk.Format, kernelArgs}
	for _, set := range r.ArchiveSets {
		values = append(values, filepath.Base(set))
	}
	return r.system().Key(r.Name, values...)
}

// Write builds the image in dir. It needs root, and downloads Debian's packages.
func (r Recipe) Write(ctx context.Context, dir string, workspace debian.Workspace) error {
	system := r.system()
	for i, set := range r.ArchiveSets {
		system.Inputs[fmt.Sprintf("archive-set-%d", i)] = set
	}
	raw, err := bootdisk.WriteSystem(ctx, system, workspace, kernelArgs, r.BootTools)
	if err != nil {
		return err
	}
	var both errgroup.Group
	both.Go(func() error { return compress(raw, filepath.Join(dir, ImageFile)) })
	both.Go(func() error {
		return compress(filepath.Join(filepath.Dir(raw), "files.tar"), filepath.Join(dir, filesArchive))
	})
	return both.Wait()
}

// compress uses zstd, which an emulated CPU unpacks much sooner than gzip or xz.
func compress(from, to string) error {
	raw, err := os.Open(from)
	if err != nil {
		return err
	}
	defer raw.Close()
	packed, err := os.Create(to)
	if err != nil {
		return err
	}
	encoder, err := zstd.NewWriter(packed, zstd.WithEncoderCRC(false))
	if err == nil {
		_, err = io.Copy(encoder, raw)
		err = errors.Join(err, encoder.Close())
	}
	return errors.Join(err, packed.Close())
}
