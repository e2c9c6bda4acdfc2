package redfish

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

const (
	// maxLogins bounds one probe or command, on a BMC that ends each session at once.
	maxLogins = 3
	// logoutTimeout is short, because a manager that stops waits for it.
	logoutTimeout = 10 * time.Second
)

// sessions has an entry for each BMC that has answered Basic authentication with 401.
//
// A session lasts as long as the probes and commands that use it. So an idle host
// holds none, and has nothing to send when it is deleted or paused.
type sessions struct {
	// sweeps has the first login to a BMC close the sessions that a crash has left.
	sweeps bool

	mu   sync.Mutex
	bmcs map[string]*bmcSession
}

// bmcSession is the one session of a BMC, which its hosts share.
type bmcSession struct {
	// turn is a lock on all below, for which a context can stop waiting.
	turn chan struct{}
	// open is kept after its last user has left, if it could not be closed.
	open  *session
	users int
	// holder has the login that all users share.
	holder *access.Grant
	// vacated is closed when the last user leaves.
	vacated chan struct{}
	swept   bool
	// accounts are found by the name of their Secret.
	accounts map[string]*account
}

// account is what logins have shown of one version of a Secret.
type account struct {
	version string
	grant   *access.Grant
	// worked means that a login has succeeded.
	worked bool
	// refused means that the one login that this version gets has failed.
	refused bool
	// failure is the answer to every login until retryAt.
	failure *Error
	retryAt time.Time
}

// sessionUser is one probe's or command's share in its BMC's session.
type sessionUser struct {
	table *sessions
	key   string
	// lifetime outlasts the probe or command. A login waits that long for its answer,
	// since nobody could close a session whose token was never read.
	lifetime context.Context
	grant    *access.Grant
	route    route

	started bool
	logins  int
	// bmc and joined are set while the user has a session.
	bmc    *bmcSession
	joined *session
}

func (s *sessions) user(lifetime context.Context, grant *access.Grant, via route) *sessionUser {
	prefix, _ := splitPath(grant.Address().EscapedPath())
	return &sessionUser{table: s, key: access.Origin(grant.Address()) + prefix, lifetime: lifetime, grant: grant, route: via}
}

func (s *sessions) find(key string, create bool) *bmcSession {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bmcs[key] == nil && create {
		if s.bmcs == nil {
			s.bmcs = map[string]*bmcSession{}
		}
		s.bmcs[key] = &bmcSession{turn: make(chan struct{}, 1), accounts: map[string]*account{}}
	}
	return s.bmcs[key]
}

func (b *bmcSession) lock(ctx context.Context) error {
	select {
	case b.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *bmcSession) unlock() { <-b.turn }

// account returns nil if this version of the grant's Secret has not been tried.
func (b *bmcSession) account(grant *access.Grant) *account {
	name, version := grant.Secret()
	if known := b.accounts[name]; known != nil && known.version == version && known.grant.SameLogin(grant) {
		return known
	}
	return nil
}

// request sends a request with Basic authentication, or in a session if the BMC refuses
// that. A request that got 401 has done nothing, so even a write can be sent again.
//
// The login is outside the lock on writes, and the guard is asked again after it.
func (c *Client) request(ctx context.Context, method, uri string, payload any, headers map[string]string) (reply, error) {
	u := c.session
	if u == nil {
		return c.requestWithRetries(ctx, method, uri, payload, headers)
	}
	if !u.started {
		u.started = true
		if u.skipsBasic(ctx) {
			if err := c.logIn(ctx, nil); err != nil {
				u.started = false
				return reply{}, err
			}
		}
	}
	answer, err := c.requestWithRetries(ctx, method, uri, payload, headers)
	if !hasStatus(err, http.StatusUnauthorized) || u.logins >= maxLogins {
		return answer, err
	}
	if err := c.logIn(ctx, err); err != nil {
		return reply{}, err
	}
	return c.requestWithRetries(ctx, method, uri, payload, headers)
}

// skipsBasic reports whether the BMC is known to want a session, and may count Basic as a bad login.
func (u *sessionUser) skipsBasic(ctx context.Context) bool {
	bmc := u.table.find(u.key, false)
	if bmc == nil || bmc.lock(ctx) != nil {
		return false
	}
	defer bmc.unlock()
	known := bmc.account(u.grant)
	return known != nil && known.worked
}

// logIn gives the client a session in place of any that it has. unauthorized is the 401 that led here, if one did.
func (c *Client) logIn(ctx context.Context, unauthorized error) error {
	u, bmc := c.session, c.session.table.find(c.session.key, true)
	u.logins++
	for {
		if err := bmc.lock(ctx); err != nil {
			return err
		}
		if bmc.users == 0 || bmc.holder.SameLogin(u.grant) {
			break
		}
		// Another account has the session, and its rights are not this host's.
		vacated := bmc.vacated
		bmc.unlock()
		select {
		case <-vacated:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer bmc.unlock()

	if stale := bmc.open; stale != nil && (stale == u.joined || !stale.grant.SameLogin(u.grant)) {
		// Another account's token is not sent on this host's terms, so its session is left to expire.
		if stale != u.joined || !u.close(ctx, stale) {
			bmc.swept = false
		}
		bmc.open = nil
	}
	if bmc.open == nil {
		if err := u.open(ctx, bmc, unauthorized); err != nil {
			u.vacate()
			return err
		}
	}
	if u.bmc == nil {
		if bmc.users++; bmc.users == 1 {
			bmc.holder, bmc.vacated = u.grant, make(chan struct{})
		}
	}
	u.bmc, u.joined = bmc, bmc.open
	c.transport.grant = c.transport.grant.WithSession(u.joined.token())
	return nil
}

// open logs in, if that cannot lock the account. The BMC must be locked.
func (u *sessionUser) open(ctx context.Context, bmc *bmcSession, unauthorized error) error {
	known := bmc.account(u.grant)
	if known == nil {
		name, version := u.grant.Secret()
		known = &account{version: version, grant: u.grant}
		bmc.accounts[name] = known
	}
	if known.failure != nil && (known.refused || time.Now().Before(known.retryAt)) {
		return new(*known.failure)
	}

	opened, err := u.post(ctx)
	failure, failed := errors.AsType[*Error](err)
	switch {
	case err == nil:
		bmc.open, known.worked, known.failure = opened, true, nil
		if u.table.sweeps && !bmc.swept {
			bmc.swept = u.sweep(ctx, opened)
		}
		return nil
	case !failed:
		return err
	case errors.Is(err, errNoSessions):
		// No password was sent, and the BMC may want Basic authentication again.
		known.worked = false
		if unauthorized != nil {
			return unauthorized
		}
		return failure
	case isPostponed(failure):
		// An answer that was lost may have had a token.
		bmc.swept = bmc.swept && failure.status != 0
		if known.worked {
			return failure
		}
	default:
		// A password that has worked is tried again, as it is with Basic authentication:
		// someone else may have locked the account.
		known.refused = !known.worked
	}
	known.failure, known.retryAt = loginFailed(access.Origin(u.grant.Address()), failure, known.refused), time.Now().Add(lockoutWait)
	return new(*known.failure)
}

// leave gives up the session, and closes it if nobody else uses it and the host may still send.
func (u *sessionUser) leave(maySend bool) {
	bmc := u.bmc
	if bmc == nil {
		return
	}
	bmc.turn <- struct{}{} // Its holder's requests all have deadlines.
	defer bmc.unlock()
	if bmc.users == 1 && maySend && bmc.open != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.lifetime), logoutTimeout)
		defer cancel()
		if u.close(ctx, bmc.open) {
			bmc.open = nil
		}
	}
	u.vacate()
}

// vacate stops counting the user. The BMC must be locked.
func (u *sessionUser) vacate() {
	if u.bmc == nil {
		return
	}
	if u.bmc.users--; u.bmc.users == 0 {
		close(u.bmc.vacated)
	}
	u.bmc, u.joined = nil, nil
}
