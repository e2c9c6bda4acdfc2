#!/usr/bin/env bash
# One stage of `make lab-guest`, as root: guest.sh STAGE DIRECTORY.
# docs/develop/guest.md says what each does.
set -euo pipefail
stage=$1 out=$(realpath "$2") recipe=$(dirname "$(realpath "$0")")
# These trees belong to the guest's user, whose ID may be somebody else's here.
private=$out/private
root=$private/root home=$private/home
install -d -m 700 "$private"

# What a workstation has before it meets the lab.
packages=systemd,systemd-sysv,udev,dbus,libpam-systemd,linux-image-amd64,initramfs-tools,e2fsprogs,kmod,procps,login
packages+=,sudo,make,git,ca-certificates,apparmor,docker.io,docker-cli,nftables
packages+=,libvirt-daemon-system,libvirt-clients,dnsmasq-base,iptables

make_system() {
	rm -rf "$root" "$private/system.raw" "$out/setup.done"
	# shellcheck disable=SC2016 # mmdebstrap gives each hook its $1.
	mmdebstrap --variant=important --include="$packages" --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
		--customize-hook='chroot "$1" useradd --uid 1000 --shell /bin/bash tester' \
		trixie "$root" ${B7LAB_DEBIAN_MIRROR:+"$B7LAB_DEBIAN_MIRROR"}
	echo guest >"$root/etc/hostname"
	echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
	echo '/dev/vdb /home ext4 defaults' >"$root/etc/fstab"
	echo 'tester ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/tester"
	# Without its timeout, libvirtd keeps running.
	echo 'LIBVIRTD_ARGS=' >"$root/etc/default/libvirtd"
	mkdir -p "$root/etc/libvirt/qemu/networks/autostart"
	ln -sf ../default.xml "$root/etc/libvirt/qemu/networks/autostart/"
	install -m 644 "$recipe"/*.service "$root/etc/systemd/system/"
	chroot "$root" systemctl enable libvirtd.service b7lab-stage.service b7lab-shell.service
}

# Compiles at this machine's speed, in a copy of the system that is then dropped. Only the
# home directory and apt's downloads stay, so the guest still has its packages to install.
warm_caches() {
	local copy=$private/copy cache=${B7LAB_CACHE:?} tester=$home/tester
	mkdir -p "$tester"/{beskar7,.cache/b7lab,.local/bin} "$copy"
	[ -e "$tester/sdk" ] || cp -a "${GOROOT:?}/." "$tester/sdk"
	[ -z "${CONDA_CLIENT:-}" ] || cp "$CONDA_CLIENT" "$tester/.local/bin/"
	find "$tester/beskar7" -mindepth 1 -maxdepth 1 ! -name bin -exec rm -rf {} +
	git -c safe.directory='*' ls-files -z --cached --others --exclude-standard |
		tar --null --files-from - --ignore-failed-read -c | tar -C "$tester/beskar7" -x
	cp -an "$cache"/node-* "$cache"/debian-* "$tester/.cache/b7lab/"
	chown -R 1000:1000 "$tester"

	mount -t tmpfs changes "$copy"
	mkdir "$copy"/{upper,work,root}
	mount -t overlay -o "lowerdir=$root,upperdir=$copy/upper,workdir=$copy/work" system "$copy/root"
	mount --bind "$home" "$copy/root/home"
	for kept in var/cache/apt var/lib/apt/lists; do
		mount --bind "$root/$kept" "$copy/root/$kept"
	done
	for shared in proc sys dev; do
		mount --rbind "/$shared" "$copy/root/$shared"
	done
	cp --remove-destination /etc/resolv.conf "$copy/root/etc/"
	# A proxy's CA is among these.
	cp /etc/ssl/certs/ca-certificates.crt "$copy/root/etc/ssl/certs/"
	# A proxy's URL may hold a password, so it stays off the command line.
	for name in $(compgen -e); do
		[[ $name == PATH || $name == *_proxy ]] || export -n "${name?}"
	done
	HOME=/home/tester PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
		chroot --userspec=1000:1000 "$copy/root" /home/tester/beskar7/scripts/guest/inside.sh warm
}

make_disk() {
	rm -f "$2"
	mke2fs -q -t ext4 -d "$1" "$2" 40G
}

# The guest has no network card. It prints its verdict, and switches itself off.
# QEMU is the guest system's own: under Debian 12's, a kernel that uses KVM panics.
boot() {
	local log=$out/$stage.log accelerator=tcg
	! grep -qE ' (vmx|svm)( |$)' /proc/cpuinfo || accelerator=kvm:tcg
	make_disk "$home" "$private/home.raw"
	mount --bind "$out" "$root/mnt"
	for shared in proc dev; do
		mount --rbind "/$shared" "$root/$shared"
	done
	timeout --foreground 59m chroot "$root" qemu-system-x86_64 -machine "q35,accel=$accelerator" -cpu max,la57=off -smp 2 -m 10G \
		-nodefaults -nic none -display none -no-reboot -device virtio-rng-pci \
		-kernel /vmlinuz -initrd /initrd.img \
		-append "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable systemd.mask=serial-getty@ttyS0.service systemd.setenv=STAGE=$stage" \
		-drive "file=/mnt/private/system.raw,format=raw,if=virtio,cache=unsafe,snapshot=$1" \
		-drive "file=/mnt/private/home.raw,format=raw,if=virtio,cache=unsafe" \
		-chardev "stdio,id=console,logfile=/mnt/$stage.log" -serial chardev:console -serial unix:/mnt/private/shell.sock,server,nowait </dev/null
	grep -q "^$stage has passed" "$log" || {
		echo "the stage $stage has failed; see $log" >&2
		exit 1
	}
}

case $stage in
system) make_system ;;
caches) warm_caches ;;
setup) make_disk "$root" "$private/system.raw" && boot off ;;
demo) boot on ;;
*)
	echo "no stage $stage; choose system, caches, setup or demo" >&2
	exit 2
	;;
esac
