#!/bin/sh
# The container's first process. It does what a kernel and a ramdisk would have done.
set -eu
cd /
sh /usr/local/sbin/shield.sh node
# These show only the container's own cgroups.
findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET | xargs -n 1 mount -o remount,bind,rw
# The system keeps its own name.
umount /etc/hostname
# The kubelet opens the kernel's log, which is the machine's.
ln -sf /dev/null /dev/kmsg
echo 1 >/proc/sys/net/ipv4/ip_forward
mount --make-rshared /
exec /lib/systemd/systemd
