// Package debianos builds an OS like a distribution's cloud image: Debian with its cloud
// kernel, netplan and unmodified cloud-init, as compressed qcow2. It is for the lab's
// isolated network only, since its serial console is root's shell.
package debianos

import (
	"context"
	"embed"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/vms"
	"github.com/beskar7-lab/beskar7/vms/internal/bootdisk"
)

// ImageFile is the whole-disk image that Write leaves in its directory.
const ImageFile = "debian.qcow2"

//go:embed system
var recipe embed.FS

var system = debian.System{
	Suite: debian.Bookworm, Recipe: recipe, Directory: "system",
	Packages: "systemd,systemd-sysv,udev,dbus,linux-image-cloud-amd64,initramfs-tools,zstd,e2fsprogs,fdisk," +
		"cloud-init,cloud-guest-utils,netplan.io,iproute2,iputils-ping,openssh-client,sudo",
}

const kernelArgs = "root=LABEL=root rw mitigations=off " + vms.SteadyKernelArgs

// Key returns the image's cache key.
func Key() cache.Key { return system.Key("debian-os", bootdisk.Format, kernelArgs) }

// Write builds the image in dir. It needs root and qemu-img, and downloads Debian's
// packages. bootTools is what kubeadm.BootTools returned.
func Write(ctx context.Context, dir string, workspace debian.Workspace, bootTools string) error {
	qemuImg, err := exec.LookPath("qemu-img")
	if err != nil {
		return fmt.Errorf("%w; install it (Debian: qemu-utils)", err)
	}
	raw, err := bootdisk.WriteSystem(ctx, system, workspace, kernelArgs, bootTools)
	if err != nil {
		return err
	}
	return system.Run(ctx, workspace, qemuImg, "convert", "-c", "-f", "raw", "-O", "qcow2", raw, filepath.Join(dir, ImageFile))
}
