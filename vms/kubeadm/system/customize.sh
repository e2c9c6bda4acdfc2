#!/bin/sh
# Turns the Debian system in $1 into a node. It runs in a directory that holds the
# Kubernetes programs and files/.
set -eu
root=$1

cp -r files/. "$root"
install -m 755 kubeadm kubelet kubectl "$root/usr/bin"
# Where CNIs expect their plugins. The lab's own pod network needs only these.
mkdir -p "$root/opt/cni/bin"
for plugin in bridge host-local loopback portmap ptp; do
	mv "$root/usr/lib/cni/$plugin" "$root/opt/cni/bin"
done
rm -r "$root/usr/lib/cni"
pause=$(./kubeadm config images list --kubernetes-version "$(./kubeadm version -o short)" | grep /pause:)
sed -i "s|PAUSE|$pause|" "$root/etc/containerd/config.toml"

# Of the kernel's drivers and file systems, only those of the lab's servers stay.
release=$(basename "$root"/lib/modules/*)
modules=/lib/modules/$release/kernel
{
	find "$root$modules/net" "$root$modules/crypto" "$root$modules/arch" -name '*.ko' -printf '%f\n' | sed 's/[.]ko$//' |
		grep -E '^(nf|xt_|x_|ip|arp|ebt|br|sch_|cls_|act_|xfrm|esp|udp_tunnel|openvswitch|crc|aes|sha|drbg|jitter)|_diag$'
	cat files/etc/initramfs-tools/modules modules
} | xargs chroot "$root" modprobe --set-version "$release" --all --show-depends |
	sed -n "s|^insmod \([^ ]*\).*|$root\1|p" | sort -u >kept-modules
find "$root$modules" -name '*.ko' | sort | comm -23 - kept-modules | xargs -d '\n' rm
chroot "$root" depmod "$release"
chmod +x "$root/etc/initramfs-tools/scripts/init-top/clock.sh"
chroot "$root" update-initramfs -u

# No default user. An override cannot say so: cloud-init warns of an empty list.
sed -i '/^users:/,/- default/d' "$root/etc/cloud/cloud.cfg"

# cloud-init does in two runs what it usually does in four: each start of Python
# takes an emulated CPU seconds.
chroot "$root" systemctl mask cloud-init-local.service cloud-config.service networking.service getty@tty1.service \
	apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer \
	systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount
chroot "$root" systemctl disable keepalived.service
# With it, systemctl enable runs slow scripts.
rm "$root/etc/init.d/keepalived"
chroot "$root" systemctl enable systemd-networkd.service containerd.service long-turns.service pod-network.service kubelet.service
