#!/bin/sh
# Turns the kubeadm OS in $1 into the root of a container. It runs in a directory that holds files/.
set -eu
root=$1

# These are for an emulated CPU.
rm "$root"/etc/kubernetes/patches/* "$root/etc/systemd/system/system.slice.d/lab.conf"
chroot "$root" systemctl disable long-turns.service
cp -r files/. "$root"
chmod +x "$root/usr/local/bin/kubeadm"

# The kernel and its devices are the machine's.
chroot "$root" systemctl mask kmod-static-nodes.service modprobe@.service \
	systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-udev-trigger.service \
	systemd-modules-load.service systemd-sysctl.service systemd-random-seed.service systemd-pstore.service \
	systemd-remount-fs.service systemd-journald-audit.socket getty-static.service \
	sys-kernel-debug.mount sys-kernel-config.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount dev-hugepages.mount

# Pods ask for no more than the container has, and each is shielded as it is.
sed -i -e '/^  sandbox_image/a\  restrict_oom_score_adj = true\n  disable_apparmor = true' \
	-e '/^  runtime_type/a\  base_runtime_spec = "/etc/containerd/pod.json"' "$root/etc/containerd/config.toml"
chroot "$root" ctr oci spec | chroot "$root" python3 -c '
import json, sys
spec = json.load(sys.stdin)
del spec["process"]["rlimits"]
spec["hooks"] = {"createContainer": [{"path": "/bin/sh", "args": ["sh", "/usr/local/sbin/shield.sh"], "env": ["PATH=/usr/bin"]}]}
json.dump(spec, sys.stdout)
' >"$root/etc/containerd/pod.json"
