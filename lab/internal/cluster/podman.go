// Package cluster runs kind clusters on a podman that belongs to one lab.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// podmanFiles keep podman away from the host's containers, networks and systemd.
// Every value that they take is made by the lab, from a validated name.
var podmanFiles = map[string]string{
	"containers.conf": `[containers]
# Podman's defaults can exceed the hard limits, and not every host lets root raise them.
default_ulimits = ["nofile={{.OpenFiles}}:{{.OpenFiles}}", "nproc={{.Processes}}:{{.Processes}}"]
log_driver = "k8s-file"
pids_limit = 0
# Nothing listens there, so look-ups fail at once.
dns_servers = ["{{.Gateway}}"]
dns_searches = ["."]

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
runtime = "runc"
tmp_dir = "/run/podman/tmp"
image_copy_tmp_dir = "{{.Dir}}"

[network]
network_backend = "netavark"
network_config_dir = "{{.Dir}}/networks"
`,
	"storage.conf": `[storage]
driver = "overlay"
graphroot = "{{.Dir}}/storage"
runroot = "/run/podman/storage"

[storage.options]
additionalimagestores = [{{with .Store}}"{{.}}"{{end}}]

[storage.options.overlay]
skip_mount_home = "true"
`,
	// kind has no option for either change.
	"podman": `#!/bin/sh
if [ "$1" = run ]; then
	shift
	for arg; do
		shift
		# A host whose kernel has no modules has nothing to mount here.
		[ "$arg" = /lib/modules:/lib/modules:ro ] && [ ! -d /lib/modules ] && arg=/lib/modules
		set -- "$@" "$arg"
	done
	# Under one parent, the cgroups can be found and removed when podman is gone.
	set -- run --cgroup-parent=/{{.Cgroup}} "$@"
fi
exec {{.Podman}} "$@"
`,
}

type podmanSettings struct {
	Dir, Store, Podman, Cgroup, Gateway string
	OpenFiles, Processes                int64
}

// StoreKey names the entry of state.StoreRoot into which a node's cached tar is unpacked.
func StoreKey(rootfs string) cache.Key {
	// The tar's directory is named by the hash of its inputs.
	return cache.Key{Name: "node", Values: []string{filepath.Base(filepath.Dir(rootfs))}}
}

// SetUpPodman gives this process, and so kind, a private podman that has the node
// image and kind's network. rootfs is the node's cached tar.
func SetUpPodman(ctx context.Context, paths state.Paths, rootfs string) error {
	podman, err := exec.LookPath("podman")
	if err != nil {
		return err
	}
	settings := podmanSettings{
		Dir: paths.In("podman"), Podman: podman, Cgroup: paths.Cgroup(),
		Gateway:   network.KindSubnet.Addr().Next().String(),
		OpenFiles: hardLimit(unix.RLIMIT_NOFILE), Processes: hardLimit(unix.RLIMIT_NPROC),
	}
	err = errors.Join(
		os.Mkdir(settings.Dir, 0o700),
		os.Setenv("CONTAINERS_CONF", filepath.Join(settings.Dir, "containers.conf")),
		os.Setenv("CONTAINERS_STORAGE_CONF", filepath.Join(settings.Dir, "storage.conf")),
		os.Setenv("PATH", settings.Dir+":"+os.Getenv("PATH")),
		settings.write(),
	)
	if err != nil {
		return err
	}
	run := func(args ...string) error {
		return process.Run("podman", paths.Log("podman"), exec.CommandContext(ctx, "podman", args...))
	}

	settings.Store, err = cache.Dir(state.StoreRoot).Get(ctx, StoreKey(rootfs), func(store string) error {
		return errors.Join(os.Chmod(store, 0o700), run(
			"--root", store, "--runroot", "/run/podman/import", "--tmpdir", "/run/podman/import-tmp",
			"--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true",
			"import", `--change=ENTRYPOINT ["/usr/local/bin/entrypoint","/sbin/init"]`,
			"--change=ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", rootfs, images.Node))
	})
	if err != nil {
		return err
	}
	if err := settings.write(); err != nil {
		return err
	}
	// Written rather than created, because podman 4 cannot name the bridge.
	definition := fmt.Sprintf(`{"name": "kind", "id": %q, "driver": "bridge", "network_interface": %q,
"subnets": [{"subnet": %q, "gateway": %q}], "dns_enabled": false, "ipam_options": {"driver": "host-local"}}`,
		strings.Repeat("b7", 32), network.KindBridge, network.KindSubnet, settings.Gateway)
	networks := filepath.Join(settings.Dir, "networks")
	err = errors.Join(os.MkdirAll(networks, 0o700), os.WriteFile(filepath.Join(networks, "kind.json"), []byte(definition), 0o600))
	if err != nil {
		return err
	}
	return run("image", "exists", images.Node)
}

func (s podmanSettings) write() error {
	for name, text := range podmanFiles {
		var content strings.Builder
		if err := template.Must(template.New(name).Parse(text)).Execute(&content, s); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(content.String()), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func hardLimit(resource int) int64 {
	const podmanDefault = 1 << 20
	limit := unix.Rlimit{Max: podmanDefault}
	_ = unix.Getrlimit(resource, &limit) // Fails only for an unknown resource.
	return int64(min(limit.Max, podmanDefault))
}
