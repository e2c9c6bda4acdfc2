// Package dhcp runs the dnsmasq that gives hosts their addresses and leads them
// from their NIC's boot ROM to the provider's first boot stage.
//
// The provider speaks only HTTPS, and a boot ROM cannot be told which CA to
// trust. So the ROM loads a full iPXE by TFTP. That iPXE reads the ROM's DHCP
// reply, which holds the CA's fingerprint and names a script for this host.
package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

const (
	// The full iPXE for each kind of firmware, and where its package keeps them.
	biosLoader = "ipxe.pxe"
	uefiLoader = "snponly.efi"
	loaderDir  = "usr/lib/ipxe"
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

// Start starts dnsmasq on the provisioning bridge, and returns when it listens.
// Leases are fixed, so to change the hosts, stop it and start another.
func Start(ctx context.Context, config Config) (*process.Process, error) {
	if err := config.writeFiles(network.HasIPv6()); err != nil {
		return nil, fmt.Errorf("configuring dnsmasq: %w", err)
	}
	cmd := exec.Command("dnsmasq", "--keep-in-foreground", "--conf-file="+config.settingsFile()) //nolint:noctx // It outlives Start.
	dnsmasq, err := process.Start("dnsmasq", config.Log, cmd)
	if err != nil {
		return nil, err
	}
	// dnsmasq writes this file after it has bound its sockets.
	err = dnsmasq.Await(ctx, func(context.Context) error {
		_, err := os.Stat(config.pidFile())
		return err
	})
	if err != nil {
		dnsmasq.Kill()
		return nil, err
	}
	return dnsmasq, nil
}

func (c Config) settingsFile() string { return filepath.Join(c.Dir, "dnsmasq.conf") }
func (c Config) pidFile() string      { return filepath.Join(c.Dir, "dnsmasq.pid") }
func (c Config) tftpRoot() string     { return filepath.Join(c.Dir, "tftp") }

func (c Config) writeFiles(ipv6 bool) error {
	settings, err := c.settings(ipv6)
	if err != nil {
		return err
	}
	files := map[string][]byte{c.settingsFile(): []byte(settings)}
	for _, loader := range []string{biosLoader, uefiLoader} {
		if files[filepath.Join(c.tftpRoot(), loader)], err = os.ReadFile(filepath.Join(c.IPXEDir, loaderDir, loader)); err != nil {
			return err
		}
	}
	err = errors.Join(os.RemoveAll(c.pidFile()), os.RemoveAll(c.tftpRoot()), os.MkdirAll(c.tftpRoot(), 0o755))
	if err != nil {
		return err
	}
	for _, host := range c.Hosts {
		files[filepath.Join(c.tftpRoot(), host.scriptName())] = []byte(host.script())
	}
	for path, content := range files {
		// As root, dnsmasq serves only what everyone may read, whatever the umask.
		if err := errors.Join(os.WriteFile(path, content, 0o600), os.Chmod(path, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
