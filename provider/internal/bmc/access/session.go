package access

import (
	"slices"
	"strings"
)

// sessionHeader carries the token of a Redfish session.
const sessionHeader = "X-Auth-Token"

// Secret returns the namespace and name of the Secret that the credentials are
// from, and a text that changes whenever that Secret does.
func (g *Grant) Secret() (name, version string) { return g.secret, g.version }

// SameLogin reports whether two grants have the same user and password.
func (g *Grant) SameLogin(other *Grant) bool {
	username, password := g.login()
	otherUsername, otherPassword := other.login()
	return username == otherUsername && password == otherPassword
}

// IsUser reports whether name is the grant's user.
func (g *Grant) IsUser(name string) bool {
	username, _ := g.login()
	return name == username
}

// SessionLogin returns the body of the request that opens a session. It has the
// password, so it may be sent only in a request that Sign accepts.
func (g *Grant) SessionLogin() map[string]string {
	username, password := g.login()
	return map[string]string{"UserName": username, "Password": password}
}

// WithSession returns a grant that signs with a session's token in place of the
// password, or with nothing if token is empty. It keeps that token as secret as
// the password, and those that g has had.
func (g *Grant) WithSession(token string) *Grant {
	session, tokens := *g, append(slices.Clone(g.sessionTokens()), token)
	session.tokens = func() []string { return tokens }
	return &session
}

func (g *Grant) sessionTokens() []string {
	if g.tokens == nil {
		return nil
	}
	return g.tokens()
}

// secretTokens leaves out the tokens that occur in other text by chance.
func (g *Grant) secretTokens() []string {
	return slices.DeleteFunc(slices.Clone(g.sessionTokens()), func(token string) bool {
		return len(letters(strings.TrimSpace(token))) < minSearchedPassword
	})
}
