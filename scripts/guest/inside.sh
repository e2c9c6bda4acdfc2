#!/usr/bin/env bash
# What the guest's user does in a stage: inside.sh warm|setup|demo.
set -euo pipefail
export PATH=$HOME/sdk/bin:$HOME/.local/bin:/usr/local/bin:/usr/bin:/bin
cd "$HOME/beskar7"

is_a_workstation() {
	[ "$(id -u)" != 0 ]
	[ "$(stat -fc %T /sys/fs/cgroup)" = cgroup2fs ]
	grep '(enforce)' <<<"$(sudo cat /sys/kernel/security/apparmor/profiles)"
	systemctl is-active docker.service
	systemctl is-active libvirtd.service
	timeout 120 sh -c 'until ip link show virbr0; do sleep 2; done'
}

# A VM of the system's libvirtd, which the lab must leave alone.
start_a_bystander() {
	local type=qemu
	[ ! -e /dev/kvm ] || type=kvm
	echo "<domain type='$type'><name>bystander</name><memory unit='MiB'>16</memory><os><type>hvm</type></os></domain>" >~/bystander.xml
	sudo virsh create --paused ~/bystander.xml
	trap 'sudo virsh destroy bystander' EXIT
}

# What neither set-up nor a lab may change.
settings() {
	systemctl list-unit-files --state=enabled --no-legend
	systemctl show --property=MainPID docker.service libvirtd.service
	ip -brief link
	sudo nft --stateless list ruleset
	sudo virsh list --all
}

explain() {
	sudo journalctl --dmesg --no-pager --grep 'DENIED|BUG|Out of memory' || true
	sudo sh -c 'tail -n 30 /var/log/b7lab/default/*.log' || true
}

try_the_readme() {
	make demo
	eval "$(bin/b7lab env)"
	diff <(settings) ~/before
	b7lab fault bmc-kill host-0
	b7lab status
	b7lab heal
	kubectl delete machine demo
	kubectl wait physicalhosts --all --for=jsonpath='{.status.state}'=Available --timeout=15m
	b7lab down
}

if [ "$1" = warm ]; then
	make setup GOALS=demo
	exec make minimal
fi
trap explain ERR
set -Ex
is_a_workstation
[ "$1" = setup ] || start_a_bystander
settings >~/before
case $1 in
setup) make setup GOALS=demo ;;
demo) try_the_readme ;;
esac
diff <(settings) ~/before
echo "$1 has passed, in $SECONDS s"
