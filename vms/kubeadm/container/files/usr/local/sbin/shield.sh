#!/bin/sh
# Makes the kernel's settings read-only below the working directory, which is the root of
# the node or of one of its pods. Those of its own network stay as they are.
set -eu
# runc does this itself for a pod that is not privileged.
if [ "${1-}" != node ] && grep -q '"readonlyPaths":\[[^]]*"/proc/sys"' ../config.json; then
	exit 0
fi

mount --bind proc/sys proc/sys
mount --bind proc/sys/net proc/sys/net
mount -o remount,bind,ro proc/sys
mount -o remount,bind,ro sys
for path in proc/sysrq-trigger proc/irq proc/bus proc/fs proc/acpi proc/scsi proc/mtrr; do
	[ ! -e "$path" ] || mount -o bind,ro "$path" "$path"
done

# cover PATH [VALUE] puts a plain file in the place of one of the kernel's.
cover() {
	[ -e "$1" ] || return 0
	file=$(mktemp /run/cover.XXXXXX)
	echo "${2-$(cat "$1")}" >"$file"
	chmod 644 "$file"
	mount --bind "$file" "$1"
}
# kube-proxy and the kubelet end if they cannot write these.
cover proc/sys/net/netfilter/nf_conntrack_max
cover sys/module/nf_conntrack/parameters/hashsize 16777216
[ "${1-}" = node ] || exit 0
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	cover "proc/sys/$setting"
done
# The kubelet reports these as the node's own.
cover proc/sys/kernel/random/boot_id "$(cat proc/sys/kernel/random/uuid)"
cover sys/class/dmi/id/product_uuid "$SYSTEM_UUID"
