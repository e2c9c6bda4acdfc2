package bmc

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/provider/internal/credentials"
)

const (
	// requestTimeout covers a whole request: connection, redirects and body.
	requestTimeout  = 30 * time.Second
	maxResponseSize = 1 << 20
	maxHeaderSize   = 64 << 10
	maxRedirects    = 5
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// route is the way to the BMCs.
type route struct {
	dial  dialFunc
	proxy Proxy
}

// writeGate is passed before each request that changes something. It returns
// the context in which to send it, and a function to call afterwards.
type writeGate func(ctx context.Context) (context.Context, func(), error)

// transport is the only way from a Client to the network. It signs requests
// for the granted origin, refuses all others, and returns either a complete,
// successful response or a classified error.
type transport struct {
	grant   *credentials.Grant
	origin  string
	network *http.Transport
	gate    writeGate
	timeout time.Duration
}

func newTransport(grant *credentials.Grant, via route, gate writeGate) *transport {
	address := grant.Address()
	t := &transport{
		grant:   grant,
		origin:  credentials.Origin(&address),
		gate:    gate,
		timeout: requestTimeout,
		// Proxy is left nil: a proxy from the environment would see the credentials.
		network: &http.Transport{
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				return via.dial(ctx, network, absolute(address))
			},
			TLSClientConfig:     grant.TLSConfig(),
			TLSHandshakeTimeout: requestTimeout,
			// Some BMCs give a compressed reply an ETag that they then refuse.
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeaderSize,
		},
	}
	if via.proxy.IsSet() {
		via.proxy.carry(t.network, via.dial, t.origin)
	}
	return t
}

// absolute ends a host name in a dot. Otherwise the resolver would try the
// pod's search path first, where anyone who can create a Service can answer.
func absolute(address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.HasSuffix(host, ".") {
		return address
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return address
	}
	return net.JoinHostPort(host+".", port)
}

// RoundTrip follows redirects itself, because net/http would turn a redirected
// write into a GET and report success.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	ctx := req.Context()
	if req.Method != http.MethodGet {
		writeCtx, done, err := t.gate(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
		ctx = writeCtx
	}
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()

	target := req.URL
	for range maxRedirects + 1 {
		hop := req.Clone(ctx)
		hop.URL, hop.Host, hop.Close = target, "", false
		resp, err := t.send(hop)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode < http.StatusMultipleChoices {
			return resp, nil
		}
		if target, err = resp.Location(); err != nil || resp.StatusCode >= http.StatusBadRequest {
			return nil, classifyStatus(t.origin, req, resp.StatusCode)
		}
	}
	return nil, queryFailed("The BMC at %s redirects in circles. Check the address", t.origin)
}

// send makes one request and reads the whole response into memory.
func (t *transport) send(req *http.Request) (*http.Response, error) {
	if !t.grant.Sign(req) {
		return nil, offOrigin(t.origin)
	}
	if req.GetBody != nil {
		var err error
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	resp, err := t.network.RoundTrip(req)
	if err != nil {
		return nil, classifyNetwork(t.origin, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseSize+1))
	// A server that sees us hang up may close its half-sent reply in good order.
	if err := cmp.Or(err, req.Context().Err()); err != nil {
		return nil, classifyNetwork(t.origin, err)
	}
	if len(body) > maxResponseSize {
		return nil, queryFailed("The BMC at %s sent a reply of more than %d KiB. Check that the address is a Redfish service",
			t.origin, maxResponseSize>>10)
	}
	whole := *resp
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}
