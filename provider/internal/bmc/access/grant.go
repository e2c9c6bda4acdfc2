package access

import (
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// minSearchedPassword is the length below which a password occurs in other text by chance.
const minSearchedPassword = 6

// Grant is permission to send one Secret's credentials to one address. Only
// Authorize can make one, and a BMC client cannot be made without one.
type Grant struct {
	address url.URL
	tls     *tls.Config
	// login is a closure so that printing a Grant cannot show the password.
	login func() (username, password string)
}

// Address returns a copy of the address that was allowed.
func (g *Grant) Address() *url.URL { return new(g.address) }

// TLSConfig returns the settings with which the BMC's certificate is checked.
func (g *Grant) TLSConfig() *tls.Config { return g.tls.Clone() }

// Covers reports whether u has the scheme, host and port of the address.
func (g *Grant) Covers(u *url.URL) bool {
	return u.User == nil && isASCII(u.Host) && Origin(u) == Origin(&g.address)
}

// Sign adds the credentials to req if the grant covers its URL, and reports whether it did.
func (g *Grant) Sign(req *http.Request) bool {
	if !g.Covers(req.URL) {
		return false
	}
	req.SetBasicAuth(g.login())
	return true
}

// RevealedBy reports whether text repeats the password or the Authorization
// header: as they are, in another case, quoted, or escaped as in a URL.
func (g *Grant) RevealedBy(text string) bool {
	username, password := g.login()
	pair := username + ":" + password
	encodings := []string{pair, base64.RawStdEncoding.EncodeToString([]byte(pair))}
	if password = strings.TrimSpace(password); len(password) >= minSearchedPassword {
		quoted := strconv.Quote(password)
		encodings = append(encodings, password, quoted[1:len(quoted)-1],
			url.QueryEscape(password), base64.RawStdEncoding.EncodeToString([]byte(password)))
	}
	unescaped, _ := url.PathUnescape(text)
	forms := strings.ToLower(text + "\n" + unescaped)
	return password != "" && strings.EqualFold(strings.TrimSpace(text), password) ||
		slices.ContainsFunc(encodings, func(encoding string) bool { return strings.Contains(forms, strings.ToLower(encoding)) })
}

// Origin returns the scheme, host and port of u in a form that can be compared.
func Origin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}
