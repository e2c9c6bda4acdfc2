package redfish

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// route says how connections to BMCs are made.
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
