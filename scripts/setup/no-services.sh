#!/bin/sh
# Stands in for the commands by which a Debian package's scripts enable, start
# and restart services. It is first on their PATH for one run of apt-get only.

[ "${0##*/}" = deb-systemd-helper ] || exit 0
PATH=${PATH#*:}

# instead ACTION ARGUMENT... runs the real helper with ACTION for "enable".
instead() {
	action=$1
	shift
	for argument; do
		shift
		[ "$argument" = enable ] && argument=$action
		set -- "$@" "$argument"
	done
	deb-systemd-helper "$@"
}

# A new unit is recorded as one that the administrator has disabled, so that a
# later upgrade does not enable it either.
case " $* " in
*" enable "*)
	if ! instead debian-installed "$@"; then
		instead update-state "$@"
		exit
	fi
	;;
esac
exec deb-systemd-helper "$@"
