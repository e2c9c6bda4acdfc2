package redfish

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

const sessionsPath = serviceRoot + "/SessionService/Sessions"

var (
	errNoSessions = errors.New("the BMC has no session service")
	sessionLimit  = regexp.MustCompile(`(?i)SessionLimit|RAC0218|(max|too many).*sessions`)
)

// session is one that a BMC has opened.
type session struct {
	grant *access.Grant
	// token is a closure so that printing a session cannot show it.
	token func() string
	// path is empty if the BMC did not say where the session is.
	path, collection string
}

// client returns one for the session service, which no guard and no lock on writes
// holds back. It sends nothing after ctx has ended, and waits for a write during lifetime.
func (u *sessionUser) client(ctx, lifetime context.Context, token string) (*Client, error) {
	c, err := newClient(ctx, u.grant.WithSession(token), u.route, func(ctx context.Context) (context.Context, func(), error) {
		return lifetime, func() {}, ctx.Err()
	})
	if err == nil {
		c.guard = func(context.Context, *Client, bool) error { return nil }
	}
	return c, err
}

// post opens a session.
func (u *sessionUser) post(ctx context.Context) (*session, error) {
	c, err := u.client(ctx, u.lifetime, "")
	if err != nil {
		return nil, err
	}
	defer c.close()
	collection, err := c.findSessions(ctx)
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.beforeLogin = true
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	answer, err := c.request(ctx, http.MethodPost, collection, u.grant.SessionLogin(), nil)
	if err != nil {
		return nil, err
	}
	token := answer.header.Get("X-Auth-Token")
	if token == "" || !httpguts.ValidHeaderFieldValue(token) {
		return nil, queryFailed("The BMC at %s gave no X-Auth-Token", c.transport.origin)
	}
	opened := &session{grant: u.grant, token: func() string { return token }, collection: collection}

	var body struct {
		Self string `json:"@odata.id"`
		ID   string `json:"Id"`
	}
	decode(answer.body, &body)
	// Location may be missing, or have a name of the BMC that is not its address.
	for _, uri := range []string{answer.header.Get("Location"), body.Self, strings.TrimRight(collection, "/") + "/" + body.ID} {
		if path, err := c.resolve(uri); err == nil && isSession(path) {
			opened.path = path
			break
		}
	}
	return opened, nil
}

// isSession keeps a DELETE away from any other resource.
func isSession(path string) bool {
	return strings.Contains(strings.ToLower(strings.TrimRight(path, "/")), "/sessions/") && !strings.Contains(path, "..")
}

// findSessions returns the collection that takes logins. The standard lets anyone read
// the root. If a BMC does not, the standard's path is assumed.
func (c *Client) findSessions(ctx context.Context) (string, error) {
	var root struct {
		SessionService link
		Links          struct{ Sessions link }
	}
	switch err := c.readRoot(ctx, &root); {
	case err != nil && !hasStatus(err, http.StatusUnauthorized, http.StatusForbidden):
		return "", err
	case err == nil && root.SessionService == "" && root.Links.Sessions == "":
		failure := queryFailed("The BMC at %s no longer has a session service. It is tried with Basic authentication next", c.transport.origin)
		failure.cause = errNoSessions
		return "", failure
	}
	return c.resolve(string(cmp.Or(root.Links.Sessions, sessionsPath)))
}

// close reports whether the session is gone.
func (u *sessionUser) close(ctx context.Context, s *session) bool {
	c, err := u.client(ctx, ctx, s.token())
	if err != nil || s.path == "" {
		return false
	}
	defer c.close()
	_, err = c.request(ctx, http.MethodDelete, s.path, nil, nil)
	return err == nil || hasStatus(err, http.StatusUnauthorized)
}

// sweep closes the sessions that a manager has left open, and reports whether it got to the end.
//
// Redfish does not say whose a session is. One of this account, from this address, counts
// as ours. If the BMC shows no addresses, one alone may be a person's, and is left.
func (u *sessionUser) sweep(ctx context.Context, own *session) bool {
	c, err := u.client(ctx, ctx, own.token())
	if err != nil || own.path == "" {
		return false
	}
	defer c.close()
	paths, err := c.members(ctx, link(own.collection))
	if err != nil {
		return isRejected(err) || isForbidden(err)
	}
	var from string
	found, byAddress := false, map[string][]string{}
	for _, path := range paths {
		var other struct{ UserName, SessionType, ClientOriginIPAddress string }
		switch _, err := c.get(ctx, path, &other); {
		case isRejected(err), isForbidden(err):
		case err != nil:
			return false
		case strings.TrimRight(path, "/") == strings.TrimRight(own.path, "/"):
			from, found = other.ClientOriginIPAddress, true
		case isSession(path) && u.grant.IsUser(other.UserName) && cmp.Or(other.SessionType, "Redfish") == "Redfish":
			byAddress[other.ClientOriginIPAddress] = append(byAddress[other.ClientOriginIPAddress], path)
		}
	}
	// If the new session is not in the list, it may be there under another path.
	if left := byAddress[from]; found && (from != "" || len(left) > 1) {
		for _, path := range left {
			_, _ = c.request(ctx, http.MethodDelete, path, nil, nil) // One that stays will expire.
		}
	}
	return ctx.Err() == nil
}

// isPostponed reports whether a login failed without a verdict on the password.
func isPostponed(failure *Error) bool {
	return failure.Reason == infrav1.BMCUnreachableReason || failure.beforeLogin || failure.handshake || failure.busy ||
		sessionLimit.MatchString(failure.bmcText)
}

// loginFailed has the status 401 whatever the cause, so that the worker keeps away from the account.
func loginFailed(origin string, cause *Error, final bool) *Error {
	var failure *Error
	switch {
	case cause.Reason == infrav1.RedfishConnectionFailedReason && cause.status == 0:
		// The fault is in the connection, such as a redirect to another origin.
		failure = connectionFailed("%s", cause.Fault())
	case isPostponed(cause):
		failure = connectionFailed("The BMC at %s refused Basic authentication (HTTP 401), and cannot open a session at present. "+
			"Check the Secret, and that the BMC has a session to spare. It is tried again every %s", origin, lockoutWait)
	case final:
		failure = connectionFailed("The BMC at %s refused the credentials (HTTP 401), also for a session. Correct the Secret, where spaces and quotes count. "+
			"So that the account is not locked, they are tried only every %s, and for a session only when the Secret changes", origin, lockoutWait)
	default:
		failure = connectionFailed("The BMC at %s refused the credentials that it took before for a session. Correct the Secret, "+
			"or unlock the account. So that it is not locked, they are tried only every %s until the Secret changes", origin, lockoutWait)
	}
	failure.status, failure.cause = http.StatusUnauthorized, cause
	return failure.withBMCText(cause.bmcText)
}
