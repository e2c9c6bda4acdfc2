#!/bin/sh
# Sets up the Debian system in $1 as Debian does its cloud images.
set -eu
root=$1

# The only setting of cloud-init: a disk's data, and never a metadata service.
echo 'datasource_list: [NoCloud, ConfigDrive]' >"$root/etc/cloud/cloud.cfg.d/90_dpkg.cfg"
# For any other locale, cloud-init would first have to generate it.
echo LANG=C.UTF-8 >"$root/etc/default/locale"
chroot "$root" systemctl enable systemd-networkd.service

mkdir -p "$root/etc/systemd/system/serial-getty@.service.d"
cat >"$root/etc/systemd/system/serial-getty@.service.d/root.conf" <<'UNIT'
[Service]
ExecStart=
ExecStart=-/sbin/agetty --autologin root --noclear --keep-baud 115200 - vt220
UNIT
