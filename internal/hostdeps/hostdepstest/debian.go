// Package hostdepstest makes imaginary machines for tests.
package hostdepstest

import (
	"io/fs"
	"testing/fstest"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// Debian returns a Debian 12 machine with every needed package, and its files
// for the test to change.
func Debian() (hostdeps.Host, fstest.MapFS) {
	files := fstest.MapFS{
		"etc/os-release":  {Data: []byte("NAME=\"Debian GNU/Linux\"\nID=debian\n")},
		"usr/bin/python3": {Data: []byte("python3.11"), Mode: fs.ModeSymlink},

		"usr/include/stdlib.h":                          {},
		"usr/lib/python3.11/ensurepip/__init__.py":      {},
		"usr/lib/python3/dist-packages/libvirt.py":      {},
		"usr/share/keyrings/debian-archive-keyring.gpg": {},

		"usr/lib/x86_64-linux-gnu/libvirt/connection-driver/libvirt_driver_qemu.so":    {},
		"usr/lib/x86_64-linux-gnu/libvirt/connection-driver/libvirt_driver_storage.so": {},
	}
	for directory, names := range map[string][]string{
		"usr/bin/":        {"apt-get", "conmon", "dpkg-deb", "gcc", "ip", "mmdebstrap", "podman", "ps", "qemu-system-x86_64", "setpriv", "shellcheck", "sudo", "unshare"},
		"usr/sbin/":       {"dnsmasq", "iptables", "libvirtd", "nft", "runc", "virtlogd"},
		"usr/lib/podman/": {"netavark"},
	} {
		for _, name := range names {
			files[directory+name] = &fstest.MapFile{Mode: 0o755}
		}
	}
	for _, name := range []string{"bin/gzip", "bin/bzip2", "bin/pzstd", "bin/qemu-img", "bin/xz", "bin/zstd", "sbin/blkid", "sbin/e2fsck", "sbin/fsck.vfat", "sbin/sfdisk", "sbin/sgdisk"} {
		files["usr/"+name] = &fstest.MapFile{Mode: 0o755}
	}
	return hostdeps.Host{Root: files, Path: "/home/me/bin:/usr/bin", Platform: "linux/amd64"}, files
}
