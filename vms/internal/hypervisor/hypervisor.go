// Package hypervisor runs a private libvirtd and defines domains in it. It is
// the only package that speaks to libvirt.
package hypervisor

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/beskar7-lab/beskar7/internal/process"
)

const (
	// callTimeout bounds a call to libvirtd. The first definition is the slowest,
	// because libvirtd probes QEMU for it.
	callTimeout = 2 * time.Minute
	// maxSocketPath is the kernel's limit for the path of a Unix socket.
	maxSocketPath = 107
	driverDir     = "drivers"
)

// settings are the files that libvirt finds in /etc.
var settings = map[string]string{
	"libvirt/libvirtd.conf": `
unix_sock_ro_perms = "0700"
unix_sock_rw_perms = "0700"
auth_unix_ro = "none"
auth_unix_rw = "none"
audit_level = 0
# Each BMC keeps a few connections open.
max_clients = 5000
max_anonymous_clients = 200
log_outputs = "3:stderr"
`,
	"libvirt/virtlogd.conf": `
max_size = 67108864
max_backups = 1
log_outputs = "3:stderr"
`,
	// Security labels, cgroups and file ownership belong to the host.
	"libvirt/qemu.conf": `
user = "root"
group = "root"
dynamic_ownership = 0
remember_owner = 0
security_driver = "none"
cgroup_controllers = [ ]
namespaces = [ ]
max_core = 0
`,
	// libvirtd looks up its built-in user before it reads qemu.conf, and that
	// user exists only where libvirt is installed as a system service.
	"passwd": "root:x:0:0::/:/bin/false\nlibvirt-qemu:x:0:0::/:/bin/false\nqemu:x:0:0::/:/bin/false\n",
	"group":  "root:x:0:\nlibvirt-qemu:x:0:\nqemu:x:0:\nkvm:x:0:\n",
}

// privatePaths are the places where libvirt reads its settings and keeps its
// state. In the daemons' mount namespace each shows a path below the
// Hypervisor's directory.
var privatePaths = []struct{ target, source string }{
	{"/etc/libvirt", "etc/libvirt"},
	{"/etc/passwd", "etc/passwd"},
	{"/etc/group", "etc/group"},
	{"/run/libvirt", "run"},
	{"/var/cache/libvirt", "cache"},
	{"/var/lib/libvirt", "lib"},
	{"/var/log/libvirt", "log"},
}

// Hypervisor is a running libvirtd, with its virtlogd.
type Hypervisor struct {
	dir, log string
	// daemons are in the order of their start.
	daemons []*process.Process
	client  *libvirt.Libvirt
	tracker *tracker
	// ejecting is held by bootPastMedium, which one reboot starts several times.
	ejecting sync.Mutex
}

// Start starts libvirtd with no domains. It replaces dir with libvirt's state.
func Start(ctx context.Context, dir, log string) (*Hypervisor, error) {
	h := &Hypervisor{dir: dir, log: log, tracker: newTracker()}
	if len(h.socket("libvirt-sock-ro")) > maxSocketPath {
		return nil, fmt.Errorf("the path %s is too long for libvirt's sockets; choose a shorter one", dir)
	}
	if err := writeState(dir); err != nil {
		return nil, err
	}
	err := inMountNamespace(func() error {
		if err := isolate(dir); err != nil {
			return fmt.Errorf("giving libvirtd its own directories: %w", err)
		}
		if err := h.startDaemon(ctx, "virtlogd", "virtlogd-sock"); err != nil {
			return err
		}
		return h.startDaemon(ctx, "libvirtd", "libvirt-sock")
	})
	if err == nil {
		err = h.connect(ctx)
	}
	if err == nil {
		err = h.createMediaPool(ctx)
	}
	if err != nil {
		h.Stop()
		return nil, err
	}
	return h, nil
}

func writeState(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, name := range []string{"etc/libvirt", "run", "cache", "lib", "log"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	for name, content := range settings {
		if err := os.WriteFile(filepath.Join(dir, "etc", name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return selectDrivers(filepath.Join(dir, driverDir))
}

// selectDrivers creates dir with links to the only drivers that are needed. The
// others would examine the host's devices and fill the log with errors. Where
// the drivers are not in Debian's place it does nothing, and all are loaded.
func selectDrivers(dir string) error {
	installed, err := filepath.Glob("/usr/lib/*/libvirt/connection-driver")
	if err != nil || len(installed) != 1 {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	// sushy-emulator asks the storage driver about each disk, and keeps media with it.
	for _, name := range []string{"libvirt_driver_qemu.so", "libvirt_driver_storage.so"} {
		if err := os.Symlink(filepath.Join(installed[0], name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (h *Hypervisor) startDaemon(ctx context.Context, name, socket string) error {
	cmd := exec.Command(name, "--pid-file", "/run/libvirt/"+name+".pid") //nolint:noctx // It outlives Start.
	cmd.Dir = "/"
	// Without the system bus, libvirtd cannot register its domains with the
	// host's systemd or change the host's firewalld.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "DBUS_SYSTEM_BUS_ADDRESS=unix:path=/run/libvirt/no-bus"}
	if _, err := os.Stat(filepath.Join(h.dir, driverDir)); err == nil {
		cmd.Env = append(cmd.Env, "LIBVIRT_DRIVER_DIR="+filepath.Join(h.dir, driverDir))
	}
	daemon, err := process.Start(name, h.log, cmd)
	if err != nil {
		return err
	}
	h.daemons = append(h.daemons, daemon)
	return daemon.Await(ctx, func(context.Context) error {
		_, err := os.Stat(h.socket(socket))
		return err
	})
}

func (h *Hypervisor) connect(ctx context.Context) error {
	h.client = libvirt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(h.socket("libvirt-sock"))))
	return h.call(ctx, "connecting", func() error {
		if err := h.client.ConnectToURI(libvirt.QEMUSystem); err != nil {
			return err
		}
		// The streams end with the connection.
		forever := context.WithoutCancel(ctx)
		lifecycle, err := h.client.LifecycleEvents(forever)
		if err != nil {
			return err
		}
		resets, err := h.client.SubscribeEvents(forever, libvirt.DomainEventIDReboot, nil)
		if err != nil {
			return err
		}
		go h.tracker.watch(lifecycle, resets, h.afterReset)
		return nil
	})
}

// call bounds a request to libvirtd, which go-libvirt cannot cancel.
func (h *Hypervisor) call(ctx context.Context, what string, request func() error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- request() }()
	var err error
	select {
	case err = <-result:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return &process.Error{Part: "libvirtd", Log: h.log, Err: fmt.Errorf("%s: %w", what, err)}
	}
	return nil
}

func (h *Hypervisor) socket(name string) string { return filepath.Join(h.dir, "run", name) }

// URI returns the address at which other libvirt clients reach this libvirtd.
func (h *Hypervisor) URI() string {
	// libvirt does not read a plus sign as a space.
	return "qemu:///system?socket=" + strings.ReplaceAll(url.QueryEscape(h.socket("libvirt-sock")), "+", "%20")
}

// Stop ends the daemons. Domains that have not been removed keep running.
func (h *Hypervisor) Stop() {
	for _, daemon := range slices.Backward(h.daemons) {
		daemon.Stop()
	}
}
