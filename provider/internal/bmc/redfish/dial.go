package redfish

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"strings"
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// route is the way to the BMCs.
type route struct {
	dial  dialFunc
	proxy Proxy
}

// hostsFile is a resolver that cannot reach DNS.
var hostsFile = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}}

// dialAbsolute ends a host name in a dot. Otherwise the resolver would try the
// pod's search path first, where anyone who can create a Service can answer.
func (r route) dialAbsolute(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return r.dial(ctx, network, address)
	}
	name := strings.TrimSuffix(host, ".")
	hosts := []string{name + "."}
	// Go finds a name of one label, such as localhost, in /etc/hosts only without the dot.
	if !strings.Contains(name, ".") {
		if listed, err := hostsFile.LookupHost(ctx, name); err == nil {
			hosts = listed
		}
	}
	for _, host := range hosts {
		if conn, err = r.dial(ctx, network, net.JoinHostPort(host, port)); err == nil {
			break
		}
	}
	return conn, err
}

// forOldFirmware widens config to what BMCs speak that will get no more updates.
// Some have only RSA key exchange, which Go offers only on request. Some cannot
// read a hello that a post-quantum key share has made longer than a packet.
func forOldFirmware(config *tls.Config) *tls.Config {
	for _, suite := range tls.CipherSuites() {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	config.CipherSuites = append(config.CipherSuites,
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
	config.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
	return config
}
