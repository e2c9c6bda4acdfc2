package dhcp

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// iPXE's settings, which travel inside DHCP option 175.
const (
	optionScriptlet = "encap:175,81"
	optionTrust     = "encap:175,90"
	optionCrossCert = "encap:175,93"
	optionNoProxy   = "encap:175,176"
)

// maxCAs is how many fingerprints fit into option 175 beside the rest.
const maxCAs = 4

// netbootAttempts, two seconds apart, carry a host over a restart of the
// provider. After them it boots from its disk.
const netbootAttempts = 5

var hostName = regexp.MustCompile(`^[a-z0-9][-a-z0-9]{0,62}$`)

// settings returns the text of dnsmasq's configuration file.
func (c Config) settings(ipv6 bool) (string, error) {
	subnet := network.ProvisioningSubnet
	lines := []string{
		"user=root",
		"group=root",
		"pid-file=" + quote(c.pidFile()),
		"log-facility=" + quote(c.Log),
		"interface=" + network.ProvisioningBridge,
		"except-interface=lo",
		"bind-interfaces",

		"# No DNS.",
		"port=0",
		"no-resolv",
		"no-hosts",

		"dhcp-authoritative",
		"leasefile-ro",
		"no-ping",
		fmt.Sprintf("dhcp-range=%s,static,%s,infinite", subnet.Addr(), net.IP(net.CIDRMask(subnet.Bits(), 32))),
		"dhcp-option=option:router," + network.Gateway.String(),

		"enable-tftp",
		"tftp-root=" + quote(c.tftpRoot()),
		"# Both numbers stand for x86-64 UEFI.",
		"dhcp-match=set:uefi,option:client-arch,7",
		"dhcp-match=set:uefi,option:client-arch,9",
		"dhcp-boot=tag:uefi," + uefiLoader,
		"dhcp-boot=tag:!uefi," + biosLoader,
		"# iPXE is not to wait for a proxy DHCP server, or to ask ipxe.org for certificates.",
		"dhcp-option-force=" + optionNoProxy + ",1b",
		"dhcp-option-force=" + optionCrossCert + "," + quote("http://"+network.Gateway.String()+"/crosscert"),
	}
	if ipv6 {
		lines = append(lines,
			"# Answer iPXE's router solicitation, but offer no default route.",
			"enable-ra",
			"quiet-ra",
			fmt.Sprintf("dhcp-range=%s,ra-only", network.ProvisioningSubnet6.Addr()),
			fmt.Sprintf("ra-param=%s,0,0", network.ProvisioningBridge))
	}
	for _, host := range c.Hosts {
		own, err := host.settings()
		if err != nil {
			return "", fmt.Errorf("host %q: %w", host.Name, err)
		}
		lines = append(lines, own...)
	}
	return strings.Join(lines, "\n") + "\n", nil
}

func (h Host) settings() ([]string, error) {
	switch {
	case !hostName.MatchString(h.Name):
		return nil, errors.New("its name must be a DNS label")
	case len(h.MAC) != 6:
		return nil, errors.New("it has no Ethernet address")
	case !network.ProvisioningSubnet.Contains(h.Address):
		return nil, fmt.Errorf("its address must be in %s", network.ProvisioningSubnet)
	case !h.Netboot.IsValid():
		return nil, errors.New("it has no netboot address")
	}
	trust, err := fingerprints(h.CA)
	if err != nil {
		return nil, err
	}
	// The full iPXE keeps the ROM's lease, so it only has to open the NIC.
	scriptlet := fmt.Sprintf("ifopen && chain tftp://%s/%s", network.Gateway, h.scriptName())
	return []string{
		fmt.Sprintf("dhcp-host=%s,set:%s,%s,%s", h.MAC, h.tag(), h.Address, quote(h.Name)),
		fmt.Sprintf("dhcp-option-force=tag:%s,%s,%s", h.tag(), optionTrust, trust),
		fmt.Sprintf("dhcp-option-force=tag:%s,%s,%s", h.tag(), optionScriptlet, quote(scriptlet)),
	}, nil
}

func (h Host) tag() string        { return "mac-" + hex.EncodeToString(h.MAC) }
func (h Host) scriptName() string { return h.tag() + ".ipxe" }

// script asks the provider what to boot. When it ends, the firmware tries its
// next boot device.
//
// UEFI does that only after a failure. So there the provider's script fails on
// purpose, and only its download is tried again. This script then starts the
// disk itself if it can: OVMF would first wait minutes for an HTTP boot.
func (h Host) script() string {
	attempts := func(command, then string) string {
		attempt := fmt.Sprintf("%s --timeout 10000 https://%s%s?mac=%s && %s ||\n", command, h.Netboot, wire.NetbootPath, h.MAC, then)
		return strings.Repeat(attempt+"sleep 2\n", netbootAttempts-1) + attempt
	}
	return "#!ipxe\niseq ${platform} efi && goto uefi ||\n" +
		attempts("chain --autofree", "exit") + "exit\n" +
		":uefi\n" + attempts("imgfetch --name answer", "goto answered") + "goto disk\n" +
		":answered\nimgexec --autofree answer ||\n" +
		":disk\nsanboot --no-describe --drive 0 ||\nexit 1\n"
}

// fingerprints returns the SHA-256 of each RSA certificate in bundle, run
// together as bytes in dnsmasq's notation.
func fingerprints(bundle []byte) (string, error) {
	var sums []byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return "", fmt.Errorf("its CA is not a certificate: %w", err)
		}
		if certificate.PublicKeyAlgorithm == x509.RSA {
			sum := sha256.Sum256(certificate.Raw)
			sums = append(sums, sum[:]...)
		}
	}
	if count := len(sums) / sha256.Size; count < 1 || count > maxCAs {
		return "", fmt.Errorf("its CA must be 1 to %d PEM certificates with an RSA key, and has %d", maxCAs, count)
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", sums), " ", ":"), nil
}

// quote keeps dnsmasq from reading commas, comments or new lines in value.
func quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}
