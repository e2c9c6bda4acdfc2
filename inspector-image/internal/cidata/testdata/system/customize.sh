#!/bin/sh
# Keeps cloud-init to its local sources, and to the modules that the tests look at.
set -eu
cat >"$1/etc/cloud/cloud.cfg.d/99-test.cfg" <<END
datasource_list: [NoCloud, ConfigDrive]
cloud_init_modules: [write-files, set_hostname]
system_info: {network: {renderers: [netplan]}}
END
