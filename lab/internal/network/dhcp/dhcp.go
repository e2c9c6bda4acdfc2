// Package dhcp runs the dnsmasq that gives hosts their addresses and leads them
// from their NIC's boot ROM to the provider's first boot stage.
//
// The provider speaks only HTTPS, and a boot ROM cannot be told which CA to
// trust. So the ROM loads a full iPXE by TFTP. That iPXE reads the ROM's DHCP
// reply, which holds the CA's fingerprint and names the rack's script.
//
// The settings and the script are the manual's, from the directory rack.
package dhcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// The files of the TFTP server.
const (
	scriptFile = "boot.ipxe"
	// loaderDir is where iPXE's package keeps Loaders.
	loaderDir = "usr/lib/ipxe"
)

// Loaders are the builds of iPXE that the settings and the script name.
var Loaders = []string{"ipxe.pxe", "snponly.efi", "undionly.kpxe"}

// The names of the dnsmasq that has the manual's settings, and of the one beside a proxy.
const (
	rackServer = "dnsmasq"
	siteServer = "site-dnsmasq"
)

// Fetch returns a directory for Config.IPXEDir. Unless the cache has it, it
// downloads the iPXE of Debian 13, the first to have HTTPS. It needs no root.
func Fetch(ctx context.Context, c cache.Dir) (string, error) {
	return debian.Packages(ctx, c, debian.Trixie, "ipxe")
}

// Config describes the service. All paths are absolute.
type Config struct {
	// Dir is for dnsmasq's settings and the files that it serves.
	Dir string
	// Log is the file for its log.
	Log string
	// IPXEDir is what Fetch returned.
	IPXEDir string
	// Hosts are the only clients that get an answer.
	Hosts []Host
	// Proxy leaves the leases to a second server, which knows nothing of network boot.
	Proxy bool
}

// Host is a NIC with a fixed lease.
type Host struct {
	// Name is the host name in its lease.
	Name    string
	MAC     net.HardwareAddr
	Address netip.Addr
	// Netboot is where the provider's first boot stage listens.
	Netboot netip.AddrPort
	// CA is the PEM certificate that signs the provider's. Of several, those with
	// an RSA key are trusted, because iPXE can use no other.
	CA []byte
}

// Service is a running dnsmasq, or a proxy and the server beside it.
type Service []*process.Process

// Kill ends it.
func (s Service) Kill() {
	for _, dnsmasq := range s {
		dnsmasq.Kill()
	}
}

// Start starts dnsmasq on the provisioning bridge, and returns when it listens.
// Leases are fixed, so to change the hosts, stop it and start another.
func Start(ctx context.Context, config Config) (Service, error) {
	names, err := config.writeFiles(network.HasIPv6())
	if err != nil {
		return nil, fmt.Errorf("configuring dnsmasq: %w", err)
	}
	var service Service
	for _, name := range names {
		cmd := exec.Command("dnsmasq", "--keep-in-foreground", "--conf-file="+config.settingsFile(name)) //nolint:noctx // It outlives Start.
		dnsmasq, err := process.Start(name, config.Log, cmd)
		if err == nil {
			service = append(service, dnsmasq)
			// dnsmasq writes this file after it has bound its sockets.
			err = dnsmasq.Await(ctx, func(context.Context) error {
				_, err := os.Stat(config.pidFile(name))
				return err
			})
		}
		if err != nil {
			service.Kill()
			return nil, err
		}
	}
	return service, nil
}

func (c Config) settingsFile(name string) string { return filepath.Join(c.Dir, name+".conf") }
func (c Config) pidFile(name string) string      { return filepath.Join(c.Dir, name+".pid") }
func (c Config) tftpRoot() string                { return filepath.Join(c.Dir, "tftp") }

// writeFiles returns the names of the servers to start.
func (c Config) writeFiles(ipv6 bool) ([]string, error) {
	trust, err := c.trust()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(c.tftpRoot()), c.writeRoot(c.tftpRoot(), trust, c.Hosts[0].Netboot)); err != nil {
		return nil, err
	}
	for _, host := range c.Hosts {
		if host.Netboot != c.Hosts[0].Netboot {
			err = errors.Join(err, c.writeRoot(filepath.Join(c.tftpRoot(), host.Address.String()), trust, host.Netboot))
		}
	}
	settings := c.settings(trust, ipv6)
	for name, text := range settings {
		err = errors.Join(err, os.RemoveAll(c.pidFile(name)), os.WriteFile(c.settingsFile(name), []byte(text), 0o644))
	}
	return slices.Sorted(maps.Keys(settings)), err
}

// writeRoot fills a directory for the TFTP clients of one manager.
func (c Config) writeRoot(dir, trust string, manager netip.AddrPort) error {
	files := map[string][]byte{scriptFile: []byte(c.fill(bootScript, trust, manager))}
	err := os.MkdirAll(dir, 0o755)
	for _, loader := range Loaders {
		content, readErr := os.ReadFile(filepath.Join(c.IPXEDir, loaderDir, loader))
		files[loader], err = content, errors.Join(err, readErr)
	}
	for name, content := range files {
		// As root, dnsmasq serves only what everyone may read, whatever the umask.
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600), os.Chmod(path, 0o644))
	}
	return err
}
