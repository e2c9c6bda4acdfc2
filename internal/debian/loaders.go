package debian

import (
	"context"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/internal/cache"
)

// Loaders is a directory with the boot loaders that Secure Boot accepts, ISOLINUX and mtools.
// Microsoft has signed the shim, which holds the key with which Debian signs GRUB and its kernels.
type Loaders string

// FetchLoaders returns the cached loaders.
func FetchLoaders(ctx context.Context, c cache.Dir) (Loaders, error) {
	dir, err := Packages(ctx, c, Bookworm, "shim-signed", "grub-efi-amd64-signed", "isolinux", "syslinux-common", "mtools")
	return Loaders(dir), err
}

// Path returns where a file of one of the packages is.
func (l Loaders) Path(name string) string { return filepath.Join(string(l), name) }

// Shim starts grubx64.efi from its own directory.
func (l Loaders) Shim() string { return l.Path("usr/lib/shim/shimx64.efi.signed") }

// CDGRUB reads /boot/grub/grub.cfg from the CD that it is on.
func (l Loaders) CDGRUB() string { return l.Path("usr/lib/grub/x86_64-efi-signed/gcdx64.efi.signed") }

// DiskGRUB reads /EFI/debian/grub.cfg from the partition that it is on.
func (l Loaders) DiskGRUB() string {
	return l.Path("usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed")
}
