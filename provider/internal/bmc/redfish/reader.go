package redfish

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/recording"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

// Reader reads BMCs for a tool. It cannot change one: besides GET it sends only the
// login and logout of a session, if a BMC needs one. It is safe for concurrent use.
type Reader struct {
	route    route
	sessions sessions
}

// NewReader returns a reader that reaches every BMC through proxy if that is set.
func NewReader(proxy Proxy) *Reader {
	return &Reader{route: route{dial: (&net.Dialer{Timeout: requestTimeout}).DialContext, proxy: proxy}}
}

// DialWith replaces the network. It must be called first.
func (r *Reader) DialWith(dial func(ctx context.Context, network, address string) (net.Conn, error)) {
	r.route.dial = dial
}

var (
	errReadOnly   = errors.New("this client only reads")
	managersRetry = regexp.MustCompile(`(; it is tried again every|\. It is tried again every|\. Until the Secret changes|\. So that ).*`)
)

// read calls use with a client, within the limits of a probe.
func (r *Reader) read(ctx context.Context, grant *access.Grant, use func(context.Context, *Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c, err := newClient(ctx, grant, r.route, func(context.Context) (context.Context, func(), error) { return nil, nil, errReadOnly })
	if err != nil {
		return err
	}
	defer c.close()
	c.guard = func(context.Context, *Client, bool) error { return errReadOnly }
	c.session = r.sessions.user(context.WithoutCancel(ctx), grant, r.route)
	defer c.session.leave(true)
	return use(ctx, c)
}

// Certificates returns those that the server at an https address shows, unverified, its own first.
// It ends the handshake there, so it sends no request and needs no grant.
func (r *Reader) Certificates(ctx context.Context, address *url.URL) ([]*x509.Certificate, error) {
	origin := access.Origin(address)
	if address.Scheme != "https" {
		return nil, connectionFailed("The BMC at %s has no certificate. Give an https address", origin)
	}
	network := &http.Transport{DialContext: r.route.dialAbsolute, TLSHandshakeTimeout: requestTimeout, TLSClientConfig: forOldFirmware(&tls.Config{
		MinVersion: tls.VersionTLS12, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error { return shownChain(state.PeerCertificates) },
	})}
	if r.route.proxy.IsSet() {
		r.route.proxy.configure(network, r.route.dial, origin)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin, nil)
	if err != nil {
		return nil, connectionFailed("The address %s cannot be used. Correct it", origin)
	}
	_, err = network.RoundTrip(req) //nolint:bodyclose // The handshake always fails.
	if shown, ok := errors.AsType[shownChain](err); ok {
		return shown, nil
	}
	return nil, forTool(classifyNetwork(origin, err))
}

// shownChain carries certificates out of the handshake that it ends.
type shownChain []*x509.Certificate

func (shownChain) Error() string { return "only the certificate was wanted" }

// Record reads the part of the BMC's tree that the provider uses, and leaves out or
// replaces all that identifies the server, its network or the account.
func (r *Reader) Record(ctx context.Context, grant *access.Grant) (recorded *recording.Recording, err error) {
	err = r.read(ctx, grant, func(ctx context.Context, c *Client) error {
		// Of several systems, all are recorded unless the address picks one.
		if c.systemID != "" {
			if _, err := c.system(ctx); err != nil {
				return err
			}
		}
		recorded, err = recording.Record(recording.Source{
			Get:    func(uri string) ([]byte, int, error) { return c.document(ctx, uri) },
			System: c.systemPath,
			Names:  append(strings.Split(c.prefix, "/"), grant.Address().Hostname(), strings.Split(grant.Address().Hostname(), ".")[0]),
			IsSecret: func(text string) bool {
				return c.transport.grant.Redact(text, strings.TrimSpace, r.route.proxy.user()) != strings.Join(strings.Fields(text), " ")
			},
		})
		return err
	})
	return recorded, forTool(err)
}

// document returns a resource as valid JSON, or else the status of one that a recording can do without.
func (c *Client) document(ctx context.Context, uri string) (body []byte, status int, err error) {
	var raw json.RawMessage
	if uri == serviceRoot {
		err = c.readRoot(ctx, &raw)
		return raw, http.StatusOK, err
	}
	if _, err := c.resolve(uri); err != nil {
		return nil, http.StatusNotFound, nil
	}
	defer func() { c.transport.timeout = requestTimeout }()
	if strings.Contains(uri, "/EthernetInterfaces") {
		c.transport.timeout = nicTimeout
	}
	switch _, err = c.get(ctx, uri, &raw); {
	case err == nil:
		return raw, http.StatusOK, nil
	case ctx.Err() != nil, !isIgnorable(err):
		return nil, 0, err
	case responseOf(err).status != 0:
		return nil, responseOf(err).status, nil
	}
	return nil, http.StatusInternalServerError, nil
}

// forTool drops from a message what only the manager does next.
func forTool(err error) error {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	plain := *failure
	plain.Message, plain.summary = managersRetry.ReplaceAllString(failure.Fault(), ""), ""
	return plain.withBMCText(failure.bmcText)
}
