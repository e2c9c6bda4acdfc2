package redfish

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

const (
	// requestTimeout covers a whole request: connection, redirects and body.
	requestTimeout = 30 * time.Second
	// maxResponseSize holds both before and after decompression.
	maxResponseSize = 1 << 20
	maxHeaderSize   = 64 << 10
	// maxRequests bounds one probe or command, redirects included.
	maxRequests = 500
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// route says how connections to BMCs are made.
type route struct {
	dial  dialFunc
	proxy Proxy
}

// writeLock is taken before each request that changes something. It returns the
// context in which to send the request, and the function that unlocks.
type writeLock func(ctx context.Context) (context.Context, func(), error)

// transport is the only way from a Client to the network. It signs requests
// for the granted origin, refuses all others, and returns either a complete,
// successful response or a classified error.
type transport struct {
	grant      *access.Grant
	origin     string
	proxy      Proxy
	network    *http.Transport
	lockWrites writeLock
	timeout    time.Duration
	// writeTimeout, unless it is zero, replaces timeout for writes.
	writeTimeout time.Duration
	sent         int
	// answered means that a request has got a response, and admitted that one below the service root has succeeded.
	answered, admitted bool
}

func newTransport(grant *access.Grant, via route, lockWrites writeLock) *transport {
	t := &transport{
		grant:      grant,
		origin:     access.Origin(grant.Address()),
		proxy:      via.proxy,
		lockWrites: lockWrites,
		timeout:    requestTimeout,
		// Proxy is left nil: a proxy from the environment would see the credentials.
		network: &http.Transport{
			DialContext:         via.dialAbsolute,
			TLSClientConfig:     forOldFirmware(grant.TLSConfig()),
			TLSHandshakeTimeout: requestTimeout,
			// Some BMCs give a compressed reply an ETag that they then refuse.
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeaderSize,
		},
	}
	if via.proxy.IsSet() {
		via.proxy.configure(t.network, via.dial, t.origin)
	}
	return t
}

// RoundTrip sends a request within the timeout, and a write under the write lock.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	ctx, timeout := req.Context(), t.timeout
	if req.Method != http.MethodGet {
		writeCtx, unlock, err := t.lockWrites(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
		ctx, timeout = writeCtx, cmp.Or(t.writeTimeout, timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return t.followRedirects(req.WithContext(ctx))
}

// send makes one request and reads the whole response into memory.
func (t *transport) send(req *http.Request) (*http.Response, []byte, error) {
	if !t.grant.Sign(req) {
		return nil, nil, offOrigin(t.origin)
	}
	if t.sent++; t.sent > maxRequests {
		return nil, nil, queryFailed("The BMC at %s needs more than %d requests for one task. Check the BMC's log", t.origin, maxRequests)
	}
	if err := t.prepare(req); err != nil {
		return nil, nil, err
	}
	resp, err := t.network.RoundTrip(req)
	if err != nil {
		return nil, nil, t.classifyNetwork(err)
	}
	defer resp.Body.Close()
	t.answered = true
	t.admitted = t.admitted || resp.StatusCode == http.StatusOK && !strings.HasSuffix(strings.TrimRight(req.URL.Path, "/"), serviceRoot)
	// The stream of a 101 would not end with the request's context.
	if resp.StatusCode < http.StatusOK {
		return nil, nil, notHTTP(t.origin)
	}
	body, err := readBody(resp.Body)
	// An error status counts even if its body cannot be read. A 401 that was
	// mistaken for an outage would be repeated until the account is locked.
	if resp.StatusCode >= http.StatusMultipleChoices {
		if !errors.Is(err, errTooLarge) && cmp.Or(err, req.Context().Err()) != nil {
			// A partial body may end inside a password, which redaction would miss.
			body = nil
		}
		return new(*resp), body, nil
	}
	if errors.Is(err, errTooLarge) {
		return nil, nil, queryFailed("The BMC at %s sent a reply of more than %d KiB. Check that the address is a Redfish service",
			t.origin, maxResponseSize>>10)
	}
	// After a timeout the server may end its half-sent reply cleanly, so err can be nil.
	if err := cmp.Or(err, req.Context().Err()); err != nil {
		return nil, nil, t.classifyNetwork(err)
	}
	return new(*resp), body, nil
}

var errTooLarge = errors.New("the reply is too large")

// readBounded returns the beginning of a reply that is too large, with errTooLarge.
func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxResponseSize+1))
	if len(data) > maxResponseSize {
		return data, errTooLarge
	}
	return data, err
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
