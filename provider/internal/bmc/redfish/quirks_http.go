package redfish

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxAttempts covers BMCs that answer 500 for a moment while the power
	// changes, and those that ask for a short pause.
	maxAttempts = 3
	// maxInlineRetryAfter is the longest Retry-After that a probe or command
	// waits for. A longer one ends it, and the worker does the waiting.
	maxInlineRetryAfter = 10 * time.Second
	maxRedirects        = 5
)

// requestWithRetries sends a request, and repeats it after a failure that will soon
// pass. The guard is asked before each attempt at a write.
func (c *Client) requestWithRetries(ctx context.Context, method, uri string, payload any, headers map[string]string) (answer reply, err error) {
	path, err := c.resolve(uri)
	if err != nil {
		return reply{}, err
	}
	attempts, backoff, pause := 0, pollDelay(), time.Duration(0)
	err = wait.DelayFunc(func() time.Duration { return pause }).Until(ctx, true, true, func(ctx context.Context) (done bool, err error) {
		if method != http.MethodGet {
			if err := c.checkGuard(ctx); err != nil {
				return true, err
			}
		}
		answer, err = c.requestOnce(method, path, payload, headers)
		if attempts++; method != http.MethodGet {
			c.wroteMaybe = mayHaveActed(err)
		}
		switch failure := responseOf(err); {
		case attempts == maxAttempts:
			return true, err
		case failure.retryAfter > 0 && failure.retryAfter <= maxInlineRetryAfter:
			pause = failure.retryAfter
		case failure.status == http.StatusTooManyRequests && failure.retryAfter == 0,
			failure.status == http.StatusInternalServerError && method == http.MethodGet:
			pause = backoff()
		default:
			return true, err
		}
		return false, nil
	})
	return answer, err
}

// followRedirects keeps the method and the body. net/http would turn a
// redirected write into a GET, and report success.
func (t *transport) followRedirects(req *http.Request) (*http.Response, error) {
	target := req.URL
	for range maxRedirects + 1 {
		hop := req.Clone(req.Context())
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
			failure := classifyStatus(t.origin, req.Method+" "+t.sanitizePath(req.URL.EscapedPath()), parseErrorResponse(resp, body))
			if resp.StatusCode != http.StatusProxyAuthRequired {
				failure = failure.withBMCText(t.errorText(req.Method, body))
			}
			return nil, failure
		}
	}
	return nil, queryFailed("The BMC at %s redirects in circles. Check the address", t.origin)
}

// prepare sets the headers that strict BMCs insist on, and picks the connection.
func (t *transport) prepare(req *http.Request) (err error) {
	req.Header.Set("OData-Version", "4.0")
	if req.Method == http.MethodGet {
		req.Header.Del("Content-Type")
		req.Close = false
		return nil
	}
	// BMCs drop idle connections silently. net/http then repeats a GET, but it
	// cannot know whether a write has arrived, so a write gets a new connection.
	t.network.CloseIdleConnections()
	req.Close = true
	if req.GetBody != nil {
		req.Body, err = req.GetBody()
	}
	return err
}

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

// forOldFirmware widens config for BMCs that get no more firmware updates. Some
// have only RSA key exchange, which Go leaves out by default. Some cannot read a
// ClientHello that a post-quantum key share has made longer than one packet.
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
