package redfish

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Proxy is an HTTP proxy that carries all traffic to BMCs. The zero value is none.
type Proxy struct {
	scheme, address string
	// login is a closure so that printing a Proxy cannot show the password.
	login func() *url.Userinfo
	// roots verify an https proxy. Nil stands for the system's.
	roots *x509.CertPool
}

// ParseProxy reads http(s)://[user:password@]host[:port]. Empty text means no
// proxy. An error quotes no part of the text, since any of it may be a password.
func ParseProxy(text string) (Proxy, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Proxy{}, nil
	}
	invalid := func(problem string) (Proxy, error) {
		return Proxy{}, errors.New("the proxy URL " + problem +
			"; write it as http(s)://[user:password@]host[:port], with user and password percent-encoded")
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return invalid("has a bad port or is otherwise malformed")
	case u.Scheme != "http" && u.Scheme != "https":
		return invalid("starts with neither http:// nor https://")
	case u.Hostname() == "":
		return invalid("has no host")
	case u.Path != "" && u.Path != "/", strings.ContainsAny(text, "?#"):
		return invalid("has a path, query or fragment")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || strings.HasSuffix(u.Host, ":") {
		return invalid("has a port that is not between 1 and 65535")
	}
	return Proxy{scheme: u.Scheme, address: net.JoinHostPort(u.Hostname(), port), login: func() *url.Userinfo { return u.User }}, nil
}

// IsSet reports whether there is a proxy.
func (p Proxy) IsSet() bool { return p.address != "" }

// user is nil if there is no proxy, or it needs no login.
func (p Proxy) user() *url.Userinfo {
	if !p.IsSet() {
		return nil
	}
	return p.login()
}

// String leaves out the user and the password.
func (p Proxy) String() string {
	if !p.IsSet() {
		return ""
	}
	return p.scheme + "://" + p.address
}

// configure sends all of network's requests for the BMC at origin through the proxy.
//
// net/http would verify an https proxy with the BMC's TLS settings, which whoever
// edits a host can weaken. So it is given an http proxy, and a connection that is
// already encrypted.
func (p Proxy) configure(network *http.Transport, dial dialFunc, origin string) {
	network.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: p.address, User: p.login()})
	network.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := p.connect(ctx, dial)
		if err != nil {
			return nil, proxyFailed(origin, err)
		}
		return conn, nil
	}
	network.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
		if resp.StatusCode != http.StatusOK {
			return proxyRefused(origin, resp.StatusCode)
		}
		return nil
	}
}

func (p Proxy) connect(ctx context.Context, dial dialFunc) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := dial(ctx, "tcp", p.address)
	if err != nil || p.scheme != "https" {
		return conn, err
	}
	name, _, _ := net.SplitHostPort(p.address)
	secure := tls.Client(conn, &tls.Config{MinVersion: tls.VersionTLS12, ServerName: name, RootCAs: p.roots})
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return secure, nil
}

// proxyFailed explains why there is no connection to the proxy.
func proxyFailed(origin string, err error) *Error {
	failure := classifyNetwork(origin, err)
	if failure.Reason == infrav1.BMCUnreachableReason {
		failure.Message = fmt.Sprintf("The proxy for the BMC at %s does not answer. "+
			"Check the proxy and the manager's --bmc-proxy; it is tried again every %s", origin, unreachableRetry)
	} else {
		failure.Message = fmt.Sprintf("The TLS handshake with the proxy for the BMC at %s failed. "+
			"Check the manager's --bmc-proxy, and that the proxy's certificate is from a CA in the manager's system roots", origin)
	}
	return failure
}

// proxyRefused explains an answer that is the proxy's own. The error has no
// status, so that it is never taken for the BMC's answer to a login.
func proxyRefused(origin string, status int) *Error {
	switch {
	case status == http.StatusProxyAuthRequired, status == http.StatusUnauthorized:
		return connectionFailed("The proxy for the BMC at %s refused its own login (HTTP %d). "+
			"Correct the user and password in the manager's --bmc-proxy", origin, status)
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		failure := unreachable(origin, fmt.Errorf("HTTP %d from the proxy", status))
		failure.Message = fmt.Sprintf("The proxy cannot reach the BMC at %s. "+
			"Check its address, power and network, and the proxy's log; it is tried again every %s", origin, unreachableRetry)
		return failure
	}
	return connectionFailed("The proxy refused a tunnel to the BMC at %s (HTTP %d). Allow CONNECT to that host and port on the proxy", origin, status)
}
