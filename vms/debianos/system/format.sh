#!/bin/sh
# Makes root/ a file system at the offset $1 of disk.raw, with the system's own mke2fs.
set -eu
mount --bind root root
mount --bind . root/mnt
chroot root mke2fs -q -F -t ext4 -b 4096 -i 16384 -m 0 -J size=16 -L root -E "offset=$1,nodiscard" \
	-d /mnt/root /mnt/disk.raw "$(cat root-size)M"
