package redfish

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stmcginnis/gofish"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

// Client controls one ComputerSystem. It is not safe for concurrent use.
// Errors that come from the BMC are of type *Error.
type Client struct {
	api       *gofish.APIClient
	transport *transport
	cache     *hostCache
	// session is nil for a client that never logs in to one.
	session *sessionUser
	// guard is asked before each write.
	guard Guard
	// sentReset is called after each reset request, with its result.
	sentReset func(resetType string, err error)
	// prefix is what the address has before the service root, for a BMC behind
	// a reverse proxy.
	prefix string
	// systemID is the system that the address picks, if any.
	systemID string
	// systemPath is empty until the system has been found.
	systemPath string
	// ejected means that this client has ejected a medium.
	ejected bool
	// wroteMaybe means that the last write that was sent can have had its effect.
	wroteMaybe bool
}

// Guard checks that the BMC controls the server that a command is meant for. It is
// called when the command begins, because even reading the wrong server would
// mislead it, and again before each write. An error stops the command.
type Guard func(ctx context.Context, server *Client, writing bool) error

// hostCache is what a host's probes and commands remember from one to the next.
// It is dropped when the address changes.
type hostCache struct {
	// plan is the host's, for its probes.
	plan         BootPlan
	pendingPower pendingPower
	// unconfirmed is the last override that the BMC accepted, unless it then reported it.
	unconfirmed bootOverride
	// nics holds the last answer of each interface, for the server with this serial number and UUID.
	nics   map[string]nic
	server [2]string
}

// newClient sends no request. Cancelling ctx ends all requests of the client.
func newClient(ctx context.Context, grant *access.Grant, via route, lockWrites writeLock) (*Client, error) {
	c := &Client{transport: newTransport(grant, via, lockWrites), cache: &hostCache{}, sentReset: func(string, error) {}}
	c.prefix, c.systemID = splitPath(grant.Address().EscapedPath())

	// gofish reads the service root as it connects, and fails on any mistyped
	// field, such as "Links": 7. So it connects to an empty root, and the client
	// reads the real one only when it has to search for the system.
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

// reply is a successful answer.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// requestOnce never returns an error of gofish, whose text has the whole body of
// the response, with any password that the BMC has echoed.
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
	case http.MethodDelete:
		resp, err = c.api.DeleteWithHeaders(path, headers)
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

// get decodes a resource into the value that into points to.
func (c *Client) get(ctx context.Context, uri string, into any) (*resourceRef, error) {
	answer, err := c.request(ctx, http.MethodGet, uri, nil, nil)
	if err != nil {
		return nil, err
	}
	if !decode(answer.body, into) {
		return nil, queryFailed("The reply of the BMC at %s is not JSON. Check that the address is a Redfish service", c.transport.origin)
	}
	return newResourceRef(uri, answer), nil
}

// Address returns the address that the client was made for.
func (c *Client) Address() string { return c.transport.grant.Address().String() }

// checkGuard calls the guard before a write. If the BMC rejects one of the guard's
// reads, that must not look like a rejected write, or the caller would go on to
// the next variant of the write.
func (c *Client) checkGuard(ctx context.Context) error {
	err := c.guard(ctx, c, true)
	if failure, ok := errors.AsType[*Error](err); ok && failure.status != http.StatusUnauthorized {
		failure.errorResponse = errorResponse{}
	}
	return err
}

// Pauses between requests start short, for hardware that is quick, and then double.
const (
	firstPause = 100 * time.Millisecond
	maxPause   = 2 * time.Second
)

func pollDelay() wait.DelayFunc {
	return wait.Backoff{Duration: firstPause, Factor: 2, Cap: maxPause, Steps: math.MaxInt}.DelayFunc()
}

// poll calls check until it is done or fails, or the timeout has passed. The
// timeout is not put on the context, so that check runs once more after it.
func poll(ctx context.Context, timeout time.Duration, check func() (done bool, err error)) (done bool, err error) {
	deadline := time.Now().Add(timeout)
	err = pollDelay().Until(ctx, true, true, func(context.Context) (_ bool, err error) {
		done, err = check()
		return done || !time.Now().Before(deadline), err
	})
	return done, err
}

// retryWhileBusy calls try until it says that another try is pointless, or
// busyTimeout has passed. It returns the last error.
func retryWhileBusy(ctx context.Context, try func() (again bool, err error)) (err error) {
	_, interrupted := poll(ctx, busyTimeout, func() (done bool, _ error) {
		var again bool
		again, err = try()
		// If the BMC has asked for a pause, the worker does the waiting.
		return !again || responseOf(err).retryAfter > 0, nil
	})
	return cmp.Or(interrupted, err)
}
