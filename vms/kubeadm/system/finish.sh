#!/bin/sh
# Loads the image archives into the system in root/, and takes out what a node can
# do without. Leaves its kernel in boot/, the MiB that it needs in root-size, and the
# files that a container needs of it in files.tar.
set -eu

mount --bind root root
mount -t proc proc root/proc
mount -t tmpfs tmpfs root/run
mount --rbind /dev root/dev
chroot root containerd &
containerd=$!
ctr() { chroot root ctr --connect-timeout 60s --namespace k8s.io "$@"; }
for try in $(seq 600); do
	[ -S root/run/containerd/containerd.sock ] && break
	[ "$try" -lt 600 ] || { echo "containerd has not started" >&2; exit 1; }
	sleep 0.1
done
find -L archive-* -type f | while read -r archive; do
	echo "importing $(readlink -f "$archive")"
	gzip --decompress --stdout --force <"$archive" | ctr images import -
done
# Unpacked, a layer is of no more use. Only manifests and configurations are this small.
find root/var/lib/containerd/io.containerd.content.v1.content/blobs -type f -size +256k -printf 'sha256:%f\n' >layers
while read -r layer; do
	ctr content delete "$layer"
done <layers
# A synchronous deletion collects the garbage.
ctr leases create --id sweep
ctr leases delete --sync sweep
kill "$containerd"
wait

mkdir boot
mv root/boot/vmlinuz-* boot/vmlinuz
mv root/boot/initrd.img-* boot/initrd.img
# Debian's licences stay.
find root/usr/share/doc ! -type d ! -name copyright -delete
rm -rf root/usr/share/perl root/usr/lib/x86_64-linux-gnu/perl root/usr/lib/x86_64-linux-gnu/gconv \
	root/usr/share/i18n root/usr/share/info root/usr/bin/containerd-shim root/usr/bin/containerd-shim-runc-v1
: >root/etc/machine-id
: >root/etc/resolv.conf
echo localhost >root/etc/hostname

tar --create --file files.tar --one-file-system --numeric-owner --xattrs --exclude=./usr/lib/modules --directory root .

# cloud-init grows the file system to the disk's size.
used=$(du --summarize --one-file-system --block-size=1M root | cut -f1)
echo $((used + used / 50 + 64)) >root-size
