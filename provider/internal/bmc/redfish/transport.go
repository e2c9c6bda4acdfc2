package redfish

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

const (
	// requestTimeout covers a whole request: connection, redirects and body.
	requestTimeout = 30 * time.Second
	// maxResponseSize holds both before and after decompression.
	maxResponseSize = 1 << 20
	maxHeaderSize   = 64 << 10
	maxRedirects    = 5
	// maxRequests bounds one probe or command, redirects included.
	maxRequests = 500
)

// writeGate is passed before each request that changes something. It returns
// the context in which to send it, and a function to call afterwards.
type writeGate func(ctx context.Context) (context.Context, func(), error)

// transport is the only way from a Client to the network. It signs requests
// for the granted origin, refuses all others, and returns either a complete,
// successful response or a classified error.
type transport struct {
	grant   *access.Grant
	origin  string
	proxy   Proxy
	network *http.Transport
	gate    writeGate
	timeout time.Duration
	sent    int
}

func newTransport(grant *access.Grant, via route, gate writeGate) *transport {
	address := grant.Address()
	t := &transport{
		grant:   grant,
		origin:  access.Origin(&address),
		proxy:   via.proxy,
		gate:    gate,
		timeout: requestTimeout,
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
		via.proxy.carry(t.network, via.dial, t.origin)
	}
	return t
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
		hop.URL, hop.Host = target, ""
		resp, body, err := t.send(hop)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode >= http.StatusOK && resp.StatusCode < http.StatusMultipleChoices {
			resp.Body = io.NopCloser(bytes.NewReader(body))
			return resp, nil
		}
		if target, err = resp.Location(); err != nil || resp.StatusCode >= http.StatusBadRequest {
			failure := classifyStatus(t.origin, req.Method+" "+t.shownPath(req.URL.EscapedPath()), readRefusal(resp, body))
			if resp.StatusCode != http.StatusProxyAuthRequired {
				failure = failure.quoting(t.errorText(req.Method, body))
			}
			return nil, failure
		}
	}
	return nil, queryFailed("The BMC at %s redirects in circles. Check the address", t.origin)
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
	// The stream of a 101 would not end with the request's context.
	if resp.StatusCode < http.StatusOK {
		return nil, nil, notHTTP(t.origin)
	}
	body, err := readBody(resp.Body)
	// The status of a refusal stands whatever becomes of its body. A 401 that was
	// taken for an outage would be repeated until the account is locked.
	if resp.StatusCode >= http.StatusMultipleChoices {
		if !errors.Is(err, errTooLarge) && cmp.Or(err, req.Context().Err()) != nil {
			// It may break off in the middle of a password.
			body = nil
		}
		return new(*resp), body, nil
	}
	if errors.Is(err, errTooLarge) {
		return nil, nil, queryFailed("The BMC at %s sent a reply of more than %d KiB. Check that the address is a Redfish service",
			t.origin, maxResponseSize>>10)
	}
	// A server that sees us hang up may close its half-sent reply in good order.
	if err := cmp.Or(err, req.Context().Err()); err != nil {
		return nil, nil, t.classifyNetwork(err)
	}
	return new(*resp), body, nil
}

func (t *transport) prepare(req *http.Request) (err error) {
	req.Header.Set("OData-Version", "4.0")
	if req.Method == http.MethodGet {
		req.Header.Del("Content-Type")
		req.Close = false
		return nil
	}
	// BMCs drop idle connections without a word. net/http then repeats a GET, but
	// cannot know whether a write has arrived. So a write gets its own connection.
	t.network.CloseIdleConnections()
	req.Close = true
	req.Body, err = req.GetBody()
	return err
}

var errTooLarge = errors.New("the reply is too large")

// readBody unpacks a body that is compressed, whatever its header says.
func readBody(body io.Reader) ([]byte, error) {
	data, err := readBounded(body)
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, err
	}
	if err != nil {
		return nil, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data, nil // It is no JSON either, which the caller reports.
	}
	if data, err = readBounded(unpacker); errors.Is(err, errTooLarge) {
		return data, err
	}
	return data, nil
}

// readBounded returns the beginning of a reply that is too large, with errTooLarge.
func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxResponseSize+1))
	if len(data) > maxResponseSize {
		return data, errTooLarge
	}
	return data, err
}
