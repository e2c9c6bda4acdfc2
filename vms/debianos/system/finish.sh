#!/bin/sh
# Leaves the kernel of the system in root/ in boot/, and the MiB that it needs in root-size.
set -eu

mkdir boot
mv root/boot/vmlinuz-* boot/vmlinuz
mv root/boot/initrd.img-* boot/initrd.img
# Debian's licences stay.
find root/usr/share/doc ! -type d ! -name copyright -delete
rm -rf root/usr/share/i18n root/usr/share/info
: >root/etc/machine-id
: >root/etc/resolv.conf
echo localhost >root/etc/hostname

# cloud-init grows the file system to the disk's size.
used=$(du --summarize --one-file-system --block-size=1M root | cut -f1)
echo $((used + used / 50 + 96)) >root-size
