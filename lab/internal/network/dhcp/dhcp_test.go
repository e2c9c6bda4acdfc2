package dhcp

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// authority is a certificate, and its SHA-256 as dnsmasq is to be given it.
type authority struct {
	pem         []byte
	fingerprint string
}

func selfSigned(t *testing.T, key crypto.Signer) authority {
	t.Helper()
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	var pairs []string
	for _, b := range sha256.Sum256(der) {
		pairs = append(pairs, hex.EncodeToString([]byte{b}))
	}
	return authority{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), strings.Join(pairs, ":")}
}

func rsaAuthority(t *testing.T) authority {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 1024) //nolint:gosec // Only its kind matters.
	require.NoError(t, err)
	return selfSigned(t, key)
}

// host is sent to the cluster that has its own number.
func host(i int, ca authority) Host {
	return Host{
		Name:    fmt.Sprint("host-", i),
		MAC:     network.NICMAC(i, 0),
		Address: network.HostAddress(i),
		Netboot: netip.AddrPortFrom(network.LoadBalancerAddress(i), network.NetbootPort),
		CA:      ca.pem,
	}
}

func config(t *testing.T, hosts ...Host) Config {
	t.Helper()
	c := Config{Dir: t.TempDir(), IPXEDir: t.TempDir(), Hosts: hosts}
	require.NoError(t, os.MkdirAll(filepath.Join(c.IPXEDir, loaderDir), 0o700))
	for _, loader := range []string{biosLoader, uefiLoader} {
		require.NoError(t, os.WriteFile(filepath.Join(c.IPXEDir, loaderDir, loader), []byte("the "+loader), 0o600))
	}
	return c
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

func TestEachHostIsSentToItsOwnCluster(t *testing.T) {
	first, second := rsaAuthority(t), rsaAuthority(t)
	c := config(t, host(0, first), host(1, second))
	require.NoError(t, c.writeFiles(true))

	assert.Subset(t, strings.Split(read(t, c.settingsFile()), "\n"), []string{
		"port=0",
		"dhcp-range=10.77.0.0,static,255.255.0.0,infinite",
		"dhcp-match=set:uefi,option:client-arch,7",
		"dhcp-boot=tag:uefi,snponly.efi",
		"dhcp-boot=tag:!uefi,ipxe.pxe",
		`dhcp-host=52:54:00:b7:00:01,set:mac-525400b70001,10.77.0.101,"host-1"`,
		"dhcp-option-force=tag:mac-525400b70000,encap:175,90," + first.fingerprint,
		"dhcp-option-force=tag:mac-525400b70001,encap:175,90," + second.fingerprint,
		`dhcp-option-force=tag:mac-525400b70001,encap:175,81,"ifopen && chain tftp://10.77.0.1/mac-525400b70001.ipxe"`,
		`dhcp-option-force=encap:175,93,"http://10.77.0.1/crosscert"`,
	})
	assert.Equal(t, "the ipxe.pxe", read(t, c.tftpRoot(), "ipxe.pxe"))
	assert.Equal(t, "the snponly.efi", read(t, c.tftpRoot(), "snponly.efi"))
	script := read(t, c.tftpRoot(), "mac-525400b70001.ipxe")
	assert.True(t, strings.HasPrefix(script, "#!ipxe\n"))
	assert.Equal(t, netbootAttempts, strings.Count(script, " https://10.79.0.11:8083/netboot?mac=52:54:00:b7:00:01 && exit ||\n"))
	_, uefi, _ := strings.Cut(script, "\n:uefi\n")
	assert.Equal(t, netbootAttempts, strings.Count(uefi, " https://10.79.0.11:8083/netboot?mac=52:54:00:b7:00:01 && goto answered ||\n"))
	assert.True(t, strings.HasSuffix(uefi, "\nexit 1\n"), "after a success, UEFI would open its menu")
}

func TestARestartLeavesNothingOfTheLastRun(t *testing.T) {
	c := config(t, host(0, rsaAuthority(t)))
	require.NoError(t, c.writeFiles(true))
	require.NoError(t, os.WriteFile(c.pidFile(), []byte("1\n"), 0o600))
	c.Hosts = nil
	require.NoError(t, c.writeFiles(true))
	assert.NoFileExists(t, c.pidFile(), "it would pass for a sign of readiness")
	assert.NoFileExists(t, filepath.Join(c.tftpRoot(), "mac-525400b70000.ipxe"))
}

func TestRouterAdvertisementsNeedIPv6(t *testing.T) {
	for _, ipv6 := range []bool{true, false} {
		settings, err := Config{}.settings(ipv6)
		require.NoError(t, err)
		assert.Equal(t, ipv6, strings.Contains(settings, "\nenable-ra\n"))
	}
}

func TestAPathCannotAddSettings(t *testing.T) {
	settings, err := Config{Dir: "/a,b \"c\"\nport=53"}.settings(false)
	require.NoError(t, err)
	assert.Contains(t, settings, `tftp-root="/a,b \"c\"\nport=53/tftp"`)
	assert.NotContains(t, settings, "\nport=53")
}

func TestFingerprints(t *testing.T) {
	first, second := rsaAuthority(t), rsaAuthority(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	curved := selfSigned(t, key)

	bundle := bytes.Join([][]byte{first.pem, curved.pem, second.pem}, []byte("\n"))
	got, err := fingerprints(bytes.ReplaceAll(bundle, []byte("\n"), []byte("\r\n")))
	require.NoError(t, err)
	assert.Equal(t, first.fingerprint+":"+second.fingerprint, got)

	_, err = fingerprints(curved.pem)
	require.ErrorContains(t, err, "with an RSA key, and has 0")
	_, err = fingerprints(bytes.Repeat(first.pem, maxCAs+1))
	require.ErrorContains(t, err, "and has 5")
}

func TestABadHostIsRefusedByName(t *testing.T) {
	ca := rsaAuthority(t)
	for want, spoil := range map[string]func(*Host){
		"DNS label":               func(h *Host) { h.Name += ",ignore" },
		"no Ethernet address":     func(h *Host) { h.MAC = nil },
		"must be in 10.77.0.0/16": func(h *Host) { h.Address = network.BMCAddress(0).Addr() },
		"no netboot address":      func(h *Host) { h.Netboot = netip.AddrPort{} },
		"PEM certificates":        func(h *Host) { h.CA = nil },
		"not a certificate":       func(h *Host) { h.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("x")}) },
	} {
		h := host(0, ca)
		spoil(&h)
		_, err := Config{Hosts: []Host{h}}.settings(false)
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "host-0")
	}
}
