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
	"regexp"
	"slices"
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
	for _, loader := range Loaders {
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

func write(t *testing.T, c Config) []string {
	t.Helper()
	names, err := c.writeFiles(true)
	require.NoError(t, err)
	return names
}

func TestTheManualShowsTheLabsFiles(t *testing.T) {
	manual := read(t, "../../../../docs/operate/network-boot.md")
	for _, file := range []string{commonSettings, serverSettings, proxySettings, bootScript} {
		assert.Regexp(t, "```(ini|text)\n"+regexp.QuoteMeta(file)+"```\n", manual)
	}
}

func TestTheLabRunsTheManualsFilesWithItsOwnValues(t *testing.T) {
	ca := rsaAuthority(t)
	c := config(t, host(0, ca))
	for proxy, form := range map[bool]string{false: serverSettings, true: proxySettings} {
		c.Proxy = proxy
		write(t, c)
		settings, script := read(t, c.settingsFile(rackServer)), read(t, c.tftpRoot(), scriptFile)
		assert.True(t, strings.HasPrefix(settings, c.fill(commonSettings+form, ca.fingerprint, netip.AddrPort{})), settings)
		assert.NotRegexp(t, `eth1|/srv|192\.0\.2|198\.51|FINGERPRINT`, settings+script)
		assert.Contains(t, script, "set netX/trust "+ca.fingerprint+"\n")
		for _, loader := range regexp.MustCompile(`\w+\.(k?pxe|efi)\b`).FindAllString(settings+script, -1) {
			assert.Equal(t, "the "+loader, read(t, c.tftpRoot(), loader))
		}
	}
}

func TestBesideAProxyOnlyTheOtherServerLeases(t *testing.T) {
	c := config(t, host(0, rsaAuthority(t)))
	assert.Equal(t, []string{rackServer}, write(t, c))
	c.Proxy = true
	assert.Equal(t, []string{rackServer, siteServer}, write(t, c))
	assert.NotRegexp(t, "dhcp-host|authoritative", read(t, c.settingsFile(rackServer)))
	site := read(t, c.settingsFile(siteServer))
	assert.Contains(t, site, "dhcp-host=52:54:00:b7:00:00,10.77.0.100,")
	assert.NotRegexp(t, `encap:175|enable-tftp|pxe`, site)
}

func TestEachHostIsSentToItsOwnCluster(t *testing.T) {
	first, second := rsaAuthority(t), rsaAuthority(t)
	c := config(t, host(0, first), host(1, second), host(2, second))
	write(t, c)

	both := slices.Sorted(slices.Values([]string{first.fingerprint, second.fingerprint}))
	assert.Subset(t, strings.Split(read(t, c.settingsFile(rackServer)), "\n"), []string{
		"tftp-unique-root=ip",
		`dhcp-host=52:54:00:b7:00:01,10.77.0.101,"host-1",infinite`,
		"dhcp-option-force=encap:175,90," + strings.Join(both, ":"),
	})
	assert.Contains(t, read(t, c.tftpRoot(), scriptFile), "set manager https://10.79.0.10:8083\n")
	assert.NoDirExists(t, filepath.Join(c.tftpRoot(), "10.77.0.100"))
	assert.Contains(t, read(t, c.tftpRoot(), "10.77.0.101", scriptFile), "set manager https://10.79.0.11:8083\n")
	assert.Equal(t, "the ipxe.pxe", read(t, c.tftpRoot(), "10.77.0.101", "ipxe.pxe"))
}

func TestIPXEsSettingsFitOneOption(t *testing.T) {
	command := regexp.MustCompile(`encap:175,81,"(.*)"`).FindStringSubmatch(serverSettings)
	require.NotNil(t, command)
	// Each of the three has a number and a length, and a byte ends the list.
	assert.LessOrEqual(t, 3*2+maxCAs*sha256.Size+len(command[1])+1+1, 255, "iPXE reads only the first part of a split option")
}

func TestARestartLeavesNothingOfTheLastRun(t *testing.T) {
	ca := rsaAuthority(t)
	c := config(t, host(0, ca), host(1, ca))
	write(t, c)
	require.NoError(t, os.WriteFile(c.pidFile(rackServer), []byte("1\n"), 0o600))
	c.Hosts[1].Netboot = c.Hosts[0].Netboot
	write(t, c)
	assert.NoFileExists(t, c.pidFile(rackServer), "it would pass for a sign of readiness")
	assert.NoDirExists(t, filepath.Join(c.tftpRoot(), "10.77.0.101"))
}

func TestRouterAdvertisementsNeedIPv6(t *testing.T) {
	for _, ipv6 := range []bool{true, false} {
		assert.Equal(t, ipv6, strings.Contains(Config{}.settings("", ipv6)[rackServer], "\nenable-ra\n"))
	}
}

func TestAPathCannotAddSettings(t *testing.T) {
	settings := Config{Dir: "/a,b \"c\"\nport=53"}.settings("", false)[rackServer]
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
	assert.Equal(t, []string{first.fingerprint, second.fingerprint}, got)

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
		_, err := Config{Hosts: []Host{h}}.trust()
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "host-0")
	}
}
