// Package redfish talks Redfish to the BMCs of PhysicalHosts. A Client serves one
// probe or one command; the Pool runs those in the background, so that no
// reconcile ever waits for a BMC.
package redfish

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stmcginnis/gofish"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

const (
	// attempts covers BMCs that answer 500 for a moment while power changes, and
	// those that ask for a short pause.
	attempts = 3
	// longestInlineWait is the longest Retry-After that a probe or command sits out.
	longestInlineWait = 10 * time.Second
)

// Client controls one ComputerSystem. It is not safe for concurrent use.
// Errors that come from the BMC are of type *Error.
type Client struct {
	api       *gofish.APIClient
	transport *transport
	memory    *memory
	// guard is asked before each write.
	guard Guard
	// sentReset is told of each reset that was sent, and of the BMC's answer.
	sentReset func(resetType string, err error)
	// prefix is what the address has before the service root, for a BMC behind
	// a reverse proxy.
	prefix string
	// systemID is the system that the address picks, if any.
	systemID string
	// systemPath is empty until the system has been found.
	systemPath string
}

// memory is what one client leaves for the next that has the same address.
type memory struct {
	expected expectation
	// unseen is the last override that the BMC accepted, if it did not show it.
	unseen bootOverride
	// nics holds the last answer of each interface, for the server with this serial number and UUID.
	nics   map[string]nic
	server [2]string
}

// newClient sends nothing. ctx ends all requests of the client.
func newClient(ctx context.Context, grant *access.Grant, via route, gate writeGate) (*Client, error) {
	c := &Client{transport: newTransport(grant, via, gate), memory: &memory{}, sentReset: func(string, error) {}}
	address := grant.Address()
	c.prefix, c.systemID = splitPath(address.EscapedPath())

	// On connecting, gofish decodes the whole service root, and fails over
	// fields that do not matter here. So it connects to an empty one, and the
	// client reads the real one when it has to.
	var err error
	c.api, err = gofish.ConnectContext(ctx, gofish.ClientConfig{
		Endpoint:   c.transport.origin,
		HTTPClient: &http.Client{Transport: emptyService{}},
	})
	if err != nil {
		return nil, err
	}
	c.api.HTTPClient = &http.Client{Transport: c.transport}
	return c, nil
}

type emptyService struct{}

func (emptyService) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func (c *Client) close() { c.transport.network.CloseIdleConnections() }

// resolve turns a link from the BMC into a path. gofish joins endpoint and path
// as text, so anything but a rooted path could change the host.
func (c *Client) resolve(uri string) (string, error) {
	if uri = strings.TrimSpace(uri); strings.HasPrefix(uri, serviceRoot[1:]) {
		uri = "/" + uri
	}
	u, err := url.Parse(uri)
	if err != nil {
		return "", badLink(c.transport.origin)
	}
	if u.Scheme != "" || u.Host != "" {
		if !c.transport.grant.Covers(u) {
			return "", offOrigin(c.transport.origin)
		}
	} else if !strings.HasPrefix(u.Path, "/") {
		return "", offOrigin(c.transport.origin)
	}
	if path := u.RequestURI(); strings.HasPrefix(path, c.prefix+"/") {
		return path, nil
	}
	return c.prefix + u.RequestURI(), nil
}

// reply is a successful answer.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// request makes a request, and repeats it if the BMC asks for that soon.
func (c *Client) request(ctx context.Context, method, uri string, payload any, headers map[string]string) (reply, error) {
	path, err := c.resolve(uri)
	if err != nil {
		return reply{}, err
	}
	var pace pacer
	for attempt := 1; ; attempt++ {
		if method != http.MethodGet {
			if err := c.vet(ctx); err != nil {
				return reply{}, err
			}
		}
		answer, err := c.requestOnce(method, path, payload, headers)
		failure, failed := errors.AsType[*Error](err)
		switch {
		case !failed || attempt == attempts:
			return answer, err
		case failure.retryAfter > 0 && failure.retryAfter <= longestInlineWait:
			err = sleep(ctx, failure.retryAfter)
		case failure.status == http.StatusTooManyRequests && failure.retryAfter == 0,
			failure.status == http.StatusInternalServerError && method == http.MethodGet:
			err = pace.wait(ctx)
		default:
			return answer, err
		}
		if err != nil {
			return reply{}, err
		}
	}
}

func (c *Client) requestOnce(method, path string, payload any, headers map[string]string) (reply, error) {
	var (
		resp *http.Response
		err  error
	)
	switch method {
	case http.MethodPatch:
		resp, err = c.api.PatchWithHeaders(path, payload, headers)
	case http.MethodPost:
		resp, err = c.api.PostWithHeaders(path, payload, headers)
	default:
		resp, err = c.api.GetWithHeaders(path, headers)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		if wrapped.Op == "parse" {
			return reply{}, badLink(c.transport.origin)
		}
		return reply{}, wrapped.Err
	}
	if err != nil {
		return reply{}, queryFailed("The BMC at %s gave an answer that Redfish does not define. Check the address", c.transport.origin)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{status: resp.StatusCode, header: resp.Header, body: body}, err
}

// get decodes a resource into the fields that into has.
func (c *Client) get(ctx context.Context, uri string, into any) (*version, error) {
	answer, err := c.request(ctx, http.MethodGet, uri, nil, nil)
	if err != nil {
		return nil, err
	}
	if !decode(answer.body, into) {
		return nil, queryFailed("The reply of the BMC at %s is not JSON. Check that the address is a Redfish service", c.transport.origin)
	}
	return newVersion(uri, answer), nil
}
