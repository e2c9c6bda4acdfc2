// Package bmc talks Redfish to the BMCs of PhysicalHosts. A Client serves one
// probe or one command; the Pool runs those in the background, so that no
// reconcile ever waits for a BMC.
package bmc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stmcginnis/gofish"

	"github.com/beskar7-lab/beskar7/provider/internal/credentials"
)

const (
	serviceRoot = "/redfish/v1"

	// getAttempts covers BMCs that answer 500 for a moment while power changes.
	getAttempts = 3
	maxPages    = 8
	maxMembers  = 64

	// Waits for a BMC start short, for hardware that is quick, and then double.
	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
)

// Client controls one ComputerSystem. It is not safe for concurrent use.
// Errors that come from the BMC are of type *Error.
type Client struct {
	api       *gofish.APIClient
	transport *transport
	// sentReset is told of each reset that was sent, and of the BMC's answer.
	sentReset func(resetType string, err error)
	// prefix is what the address has before the service root, for a BMC behind
	// a reverse proxy.
	prefix string
	// systemPath is empty until the system has been chosen.
	systemPath string
}

// newClient sends nothing. ctx ends all requests of the client.
func newClient(ctx context.Context, grant *credentials.Grant, via route, gate writeGate) (*Client, error) {
	c := &Client{transport: newTransport(grant, via, gate), sentReset: func(string, error) {}}
	address := grant.Address()
	path := strings.TrimRight(address.EscapedPath(), "/")
	var rest string
	c.prefix, rest, _ = strings.Cut(path, serviceRoot)
	if strings.HasPrefix(rest, "/Systems/") {
		c.systemPath = path
	}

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

type link struct {
	URI string `json:"@odata.id"`
}

// resolve turns a link from the BMC into a path. gofish joins endpoint and path
// as text, so anything but a rooted path could change the host.
func (c *Client) resolve(uri string) (string, error) {
	u, err := url.Parse(uri)
	if err != nil {
		return "", offOrigin(c.transport.origin)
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

// request makes one request and returns the body and the ETag of the answer.
func (c *Client) request(method, uri string, payload any, headers map[string]string) (body []byte, etag string, err error) {
	path, err := c.resolve(uri)
	if err != nil {
		return nil, "", err
	}
	var resp *http.Response
	switch method {
	case http.MethodPatch:
		resp, err = c.api.PatchWithHeaders(path, payload, headers)
	case http.MethodPost:
		resp, err = c.api.PostWithHeaders(path, payload, headers)
	default:
		resp, err = c.api.GetWithHeaders(path, headers)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, "", wrapped.Err
	}
	if err != nil {
		return nil, "", queryFailed("The BMC at %s gave an answer that Redfish does not define. Check the address", c.transport.origin)
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return body, resp.Header.Get("ETag"), err
}

// get decodes a resource into the fields that into has, and returns its ETag.
// A field of an unexpected type is left empty.
func (c *Client) get(ctx context.Context, uri string, into any) (string, error) {
	var pace pacer
	for attempt := 1; ; attempt++ {
		body, etag, err := c.request(http.MethodGet, uri, nil, nil)
		if hasStatus(err, http.StatusInternalServerError) && attempt < getAttempts {
			if err = pace.wait(ctx); err == nil {
				continue
			}
		}
		if err != nil {
			return "", err
		}
		err = json.Unmarshal(body, into)
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
			return "", queryFailed("The reply of the BMC at %s is not JSON. Check that the address is a Redfish service", c.transport.origin)
		}
		return etag, nil
	}
}

// members lists a collection, up to maxMembers.
func (c *Client) members(ctx context.Context, uri string) ([]string, error) {
	var uris []string
	seen := map[string]bool{"": true}
	for page := 0; page < maxPages && uri != ""; page++ {
		var collection struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if _, err := c.get(ctx, uri, &collection); err != nil {
			return nil, err
		}
		for _, member := range collection.Members {
			if !seen[member.URI] && len(uris) < maxMembers {
				seen[member.URI] = true
				uris = append(uris, member.URI)
			}
		}
		uri = collection.Next
	}
	return uris, nil
}

// pacer spaces the tries of a loop.
type pacer struct{ last time.Duration }

func (p *pacer) wait(ctx context.Context) error {
	p.last = min(max(2*p.last, firstPause), longestPause)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(p.last):
		return nil
	}
}
