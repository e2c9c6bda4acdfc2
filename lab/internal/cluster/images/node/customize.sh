#!/bin/sh
# Turns the Debian system in $1 into a kind node. It runs in a directory that holds
# kind-base.tar, the Kubernetes binaries and files/.
set -eu
root=$1

# kind's entrypoint and units first, then our files over them.
tar -C "$root" -xf kind-base.tar
cp -r files/. "$root"
install -m 755 kubeadm kubelet kubectl "$root/usr/bin"
./kubeadm version -o short >"$root/kind/version"
mkdir -p "$root/etc/kubernetes/manifests"
ln -s /usr/bin/containerd "$root/usr/local/bin/containerd"
ln -s /lib/systemd/systemd "$root/sbin/init"

# A node is a privileged container. It must not start a getty on the host's
# console, nor change the host's kernel settings, modules or binary formats.
rm -f "$root"/etc/systemd/system/*.wants/* \
	"$root"/lib/systemd/system/multi-user.target.wants/* \
	"$root"/lib/systemd/system/local-fs.target.wants/* \
	"$root"/usr/lib/sysctl.d/*
echo ReadKMsg=no >>"$root/etc/systemd/journald.conf"
chroot "$root" systemctl mask systemd-binfmt.service proc-sys-fs-binfmt_misc.automount \
	systemd-modules-load.service systemd-random-seed.service systemd-tmpfiles-setup.service \
	systemd-tmpfiles-setup-dev.service

# The kubelet is left to kubeadm. Started at boot, it would hold the boot up
# until the images are in.
chroot "$root" systemctl enable containerd.service load-images.service
