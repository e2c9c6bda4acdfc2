// Package callbackclient is a host's end of the callback routes.
package callbackclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/api/wire"
)

const (
	attemptTimeout = 30 * time.Second
	firstBackoff   = 500 * time.Millisecond
	maxBackoff     = 5 * time.Second
	// defaultTimeout bounds each call, unless beskar7.timeout does.
	defaultTimeout = 30 * time.Minute

	pollInterval     = 5 * time.Second
	reminderInterval = 30 * time.Second
	maxBodySize      = 4 << 20
)

var errTooLarge = fmt.Errorf("the answer is larger than %d MiB", maxBodySize>>20)

// Options are the optional settings of a client.
type Options struct {
	// Dial replaces the default dialer, for a host with an address of its own.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logf logs why a call is retried. It never receives a secret.
	Logf func(format string, args ...any)
}

// Client calls the routes of one host. It trusts only that host's CA, uses no proxy and
// follows no redirect, so the token goes only to the manager. Each call is retried until
// beskar7.timeout.
type Client struct {
	params wire.Params
	http   *http.Client
	logf   func(format string, args ...any)
}

// New returns the client of the host that was booted with params.
func New(params wire.Params, options Options) (*Client, error) {
	if api, err := url.Parse(params.API); err != nil || api.Scheme != "https" || api.Host == "" {
		return nil, errors.New("beskar7.api is no https URL; correct the manager's --bootstrap-url-base")
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(params.CA) {
		return nil, errors.New("beskar7.ca holds no PEM certificate; check the manager's ca.crt")
	}
	params.Timeout = cmp.Or(params.Timeout, defaultTimeout)
	if options.Logf == nil {
		options.Logf = func(string, ...any) {}
	}
	return &Client{params: params, logf: options.Logf, http: &http.Client{
		Transport: &http.Transport{
			DialContext:            options.Dial,
			TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:    attemptTimeout,
			DisableCompression:     true,
			MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       attemptTimeout,
	}}, nil
}

// Close ends the client's connections.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
}

// Report posts the inspection report.
func (c *Client) Report(ctx context.Context, report wire.Report) error {
	return c.post(ctx, wire.RouteInspection, report)
}

// Provisioned says that the disk is written and verified.
func (c *Client) Provisioned(ctx context.Context) error {
	return c.post(ctx, wire.RouteProvisioned, wire.Status{Status: "provisioned"})
}

// Failed says why the deploy has failed. An older server has no such route, and
// its 404 is no error.
func (c *Client) Failed(ctx context.Context, failure wire.Failure) error {
	err := c.post(ctx, wire.RouteProvisionFailed, failure)
	if errors.Is(err, StatusError(http.StatusNotFound)) {
		return nil
	}
	return err
}

// EraseOrder asks for the permission to erase. The report shows the manager which server is asking.
func (c *Client) EraseOrder(ctx context.Context, report wire.Report) (order wire.EraseOrder, err error) {
	answer, err := c.exchange(ctx, wire.RouteErase, report)
	if err != nil {
		return order, err
	}
	return order, json.Unmarshal(answer, &order)
}

// EraseProgress says how far an erase has come. Like every call it is retried until ctx ends.
func (c *Client) EraseProgress(ctx context.Context, progress wire.EraseProgress) error {
	return c.post(ctx, wire.RouteEraseProgress, progress)
}

// Cleaned says that the disks are erased.
func (c *Client) Cleaned(ctx context.Context) error {
	return c.post(ctx, wire.RouteCleaned, wire.Status{Status: "cleaned"})
}

// CleanFailed says why they are not.
func (c *Client) CleanFailed(ctx context.Context, failure wire.Failure) error {
	return c.post(ctx, wire.RouteCleanFailed, failure)
}

// Bootstrap polls until the server gives out the bootstrap data, which is its
// permission to write the disk.
func (c *Client) Bootstrap(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.params.Timeout,
		fmt.Errorf("none came within %s; see the conditions of this host's machine", c.params.Timeout))
	defer cancel()
	var data []byte
	var err error
	var reminded time.Time
	// The interval counts from the request, so one that the server held is repeated at once.
	interval := wait.DelayFunc(func() time.Duration { return pollInterval })
	if interval.Until(ctx, true, false, func(ctx context.Context) (bool, error) {
		if data, err = c.call(ctx, http.MethodGet, wire.RouteBootstrap, nil); !errors.Is(err, StatusError(http.StatusNotFound)) {
			return true, nil
		}
		if time.Since(reminded) >= reminderInterval {
			c.logf("no bootstrap data yet; the manager gives them once it has accepted this host")
			reminded = time.Now()
		}
		return false, nil
	}) != nil {
		return nil, context.Cause(ctx)
	}
	return data, err
}

// NetworkData returns the OS's network-config, or nil if the manager has none for this host.
func (c *Client) NetworkData(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.params.Timeout, fmt.Errorf("gave up after %s", c.params.Timeout))
	defer cancel()
	data, err := c.call(ctx, http.MethodGet, wire.RouteNetworkData, nil)
	switch {
	case errors.Is(err, StatusError(http.StatusNotFound)):
		return nil, nil
	case errors.Is(err, StatusError(http.StatusConflict)):
		return nil, fmt.Errorf("%w; see the host's condition NetworkDataReady, and the manager's log", err)
	case err == nil && (len(data) == 0 || len(data) > wire.MaxNetworkDataSize):
		return nil, fmt.Errorf("the manager sent %d bytes, where 1 to %d are allowed", len(data), wire.MaxNetworkDataSize)
	}
	return data, err
}

func (c *Client) post(ctx context.Context, route wire.Route, value any) error {
	_, err := c.exchange(ctx, route, value)
	return err
}

func (c *Client) exchange(ctx context.Context, route wire.Route, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.params.Timeout, fmt.Errorf("gave up after %s", c.params.Timeout))
	defer cancel()
	return c.call(ctx, http.MethodPost, route, body)
}

// call repeats a request after each transient error, until ctx ends.
func (c *Client) call(ctx context.Context, method string, route wire.Route, body []byte) (answer []byte, err error) {
	var last error
	var delay time.Duration
	backoff := wait.Backoff{Duration: firstBackoff, Factor: 2, Cap: maxBackoff, Steps: math.MaxInt}
	interrupted := wait.DelayFunc(func() time.Duration { return delay }).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if answer, err = c.send(ctx, method, route, body); err == nil || !isTransient(err) {
			return true, nil
		}
		if ctx.Err() == nil {
			last, delay = err, backoff.Step()
			c.logf("%v; trying again in %s", err, delay)
		}
		return false, nil
	})
	switch {
	case interrupted == nil:
		return answer, err
	case last == nil:
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("%w: %w", context.Cause(ctx), last)
}

func (c *Client) send(ctx context.Context, method string, route wire.Route, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, route.URL(c.params.API, c.params.Namespace, c.params.Host), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.params.Token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxBodySize+1))
	switch {
	case response.StatusCode/100 != 2:
		return nil, StatusError(response.StatusCode)
	case method == http.MethodPost && route != wire.RouteErase:
		return nil, nil // The status is the whole answer.
	case err != nil:
		return nil, err
	case len(answer) > maxBodySize:
		return nil, errTooLarge
	}
	return answer, nil
}

// StatusError is an HTTP status other than 2xx.
type StatusError int

func (e StatusError) Error() string {
	text := fmt.Sprintf("the manager answered %d %s", int(e), http.StatusText(int(e)))
	if e == http.StatusUnauthorized {
		text += "; the token has expired or the host was released"
	}
	return text
}

// isTransient reports whether the same request could succeed later.
func isTransient(err error) bool {
	if status, ok := errors.AsType[StatusError](err); ok {
		return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	}
	return !errors.Is(err, errTooLarge)
}
