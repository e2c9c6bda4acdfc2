package dhcp

import (
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// The manual's files for a rack, with the manual's addresses.
var (
	//go:embed rack/common.conf
	commonSettings string
	//go:embed rack/server.conf
	serverSettings string
	//go:embed rack/proxy.conf
	proxySettings string
	//go:embed rack/boot.ipxe
	bootScript string
)

// maxCAs is how many fingerprints fit into option 175 beside the first command.
const maxCAs = 4

var hostName = regexp.MustCompile(`^[a-z0-9][-a-z0-9]{0,62}$`)

// fill puts the lab's values into one of the manual's files, as an operator would.
func (c Config) fill(file, trust string, manager netip.AddrPort) string {
	return strings.NewReplacer(
		"eth1", network.ProvisioningBridge,
		"/srv/tftp", quote(c.tftpRoot()),
		"192.0.2.100,192.0.2.200", network.LeasePool[0].String()+","+network.LeasePool[1].String(),
		"192.0.2.0", network.ProvisioningSubnet.Addr().String(),
		"192.0.2.1", network.Gateway.String(),
		"198.51.100.10:8083", manager.String(),
		"FINGERPRINT", trust,
	).Replace(file)
}

// settings returns the configuration of each dnsmasq, by its name.
func (c Config) settings(trust string, ipv6 bool) map[string]string {
	// Only the scripts name a manager.
	manual := func(form string) string { return c.fill(commonSettings+form, trust, netip.AddrPort{}) }
	// A host that another cluster holds has a directory of its own.
	const ownRoots = "tftp-unique-root=ip"
	if !c.Proxy {
		return map[string]string{rackServer: manual(serverSettings) + lines(ownRoots) + c.process(rackServer) + c.leases(ipv6)}
	}
	return map[string]string{
		rackServer: manual(proxySettings) + lines(ownRoots) + c.process(rackServer),
		siteServer: siteSettings() + c.process(siteServer) + c.leases(ipv6),
	}
}

// siteSettings are those of somebody else's DHCP server, which knows nothing of iPXE.
func siteSettings() string {
	return lines(
		"interface="+network.ProvisioningBridge,
		"bind-interfaces",
		"port=0",
		"dhcp-authoritative",
		fmt.Sprintf("dhcp-range=%s,%s,12h", network.LeasePool[0], network.LeasePool[1]),
		"dhcp-option=option:router,"+network.Gateway.String(),
		"# A server names itself as the next one, and a real one is not where the proxy is.",
		"dhcp-boot=,,"+network.Gateway.Next().String())
}

// process keeps a dnsmasq away from the files of the machine.
func (c Config) process(name string) string {
	return lines("user=root", "group=root", "pid-file="+quote(c.pidFile(name)), "log-facility="+quote(c.Log),
		"except-interface=lo", "no-resolv", "no-hosts", "leasefile-ro")
}

// leases gives the hosts the addresses by which the lab knows them, and spares them two waits.
func (c Config) leases(ipv6 bool) string {
	text := lines("dhcp-ignore=tag:!known", "no-ping")
	if ipv6 {
		text += lines(
			"# Answer iPXE's router solicitation, but offer no default route.",
			"enable-ra",
			"quiet-ra",
			fmt.Sprintf("dhcp-range=%s,ra-only", network.ProvisioningSubnet6.Addr()),
			fmt.Sprintf("ra-param=%s,0,0", network.ProvisioningBridge))
	}
	for _, host := range c.Hosts {
		text += lines(fmt.Sprintf("dhcp-host=%s,%s,%s,infinite", host.MAC, host.Address, quote(host.Name)))
	}
	return text
}

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

// trust checks the hosts, and returns the fingerprints of all their CAs, run together.
func (c Config) trust() (string, error) {
	var all []string
	for _, host := range c.Hosts {
		own, err := fingerprints(host.CA)
		if err := errors.Join(err, host.check()); err != nil {
			return "", fmt.Errorf("host %q: %w", host.Name, err)
		}
		all = append(all, own...)
	}
	slices.Sort(all)
	if all = slices.Compact(all); len(all) < 1 || len(all) > maxCAs {
		return "", fmt.Errorf("the hosts need 1 to %d CAs between them, and have %d", maxCAs, len(all))
	}
	return strings.Join(all, ":"), nil
}

func (h Host) check() error {
	switch {
	case !hostName.MatchString(h.Name):
		return errors.New("its name must be a DNS label")
	case len(h.MAC) != 6:
		return errors.New("it has no Ethernet address")
	case !network.ProvisioningSubnet.Contains(h.Address):
		return fmt.Errorf("its address must be in %s", network.ProvisioningSubnet)
	case !h.Netboot.IsValid():
		return errors.New("it has no netboot address")
	}
	return nil
}

// fingerprints returns the SHA-256 of each RSA certificate in bundle, as bytes in the
// notation of dnsmasq and iPXE.
func fingerprints(bundle []byte) ([]string, error) {
	var sums []string
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("its CA is not a certificate: %w", err)
		}
		if certificate.PublicKeyAlgorithm == x509.RSA {
			sums = append(sums, strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(certificate.Raw)), " ", ":"))
		}
	}
	if count := len(sums); count < 1 || count > maxCAs {
		return nil, fmt.Errorf("its CA must be 1 to %d PEM certificates with an RSA key, and has %d", maxCAs, count)
	}
	return sums, nil
}

// quote keeps dnsmasq from reading commas, comments or new lines in value.
func quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}
