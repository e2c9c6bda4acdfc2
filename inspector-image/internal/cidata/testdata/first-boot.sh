#!/bin/sh
# Usage: first-boot.sh SYSTEM WORK COMMANDS, in namespaces of its own.
# Runs COMMANDS in a copy of SYSTEM that has WORK/volume as /volume, and one NIC that leads nowhere.
set -eu
cd "$2"
mkdir layers root
mount -t tmpfs none layers
mkdir layers/upper layers/work
mount -t overlay none -o "lowerdir=$1,upperdir=layers/upper,workdir=layers/work" root
mount -t proc none root/proc
mount -t sysfs -o ro none root/sys
cp volume root/volume
# There is neither udev for cloud-init to tell of the NIC, nor SELinux for Ignition to label its files.
ln -s true root/usr/bin/udevadm
ln -s true root/usr/bin/setfiles
exec chroot root env PATH=/usr/sbin:/usr/bin sh -euc "ip link add data0 address 52:54:00:00:00:02 type veth peer name far; $3"
