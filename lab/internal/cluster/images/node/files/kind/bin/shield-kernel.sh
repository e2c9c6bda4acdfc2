#!/bin/sh
# The kubelet sets these for the whole kernel, which would leave the host set to
# reboot on any oops. Each is covered with a plain file that it can write instead.
set -eu
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
	kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	[ -e "/proc/sys/$setting" ] || continue
	cover=$(mktemp /run/kernel-setting.XXXXXX)
	cat "/proc/sys/$setting" >"$cover"
	mount --bind "$cover" "/proc/sys/$setting"
done
