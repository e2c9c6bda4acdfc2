// Package access decides whether the BMC credentials in a Secret may be
// sent to the address that a PhysicalHost gives.
//
// Only annotations on the Secret can allow a destination. Otherwise whoever may
// edit a host could read any Secret, by pointing the host at their own server.
package access

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Error says why there is no Grant. It never holds a value from a Secret.
type Error struct {
	// Reason is a reason of the RedfishConnectionReady condition.
	Reason  string
	Message string
	// Unreadable means that Kubernetes gave no answer about a Secret, so that the
	// next try may succeed although nothing has changed.
	Unreadable bool
}

func (e *Error) Error() string { return e.Message }

func newError(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Authorize applies the policy to the connection of a host in namespace. The
// error is always an *Error.
func Authorize(ctx context.Context, secrets client.Reader, namespace string, conn infrav1.RedfishConnection) (*Grant, error) {
	if conn.CredentialsSecretRef == "" {
		return nil, newError(infrav1.MissingCredentialsReason, "The host names no BMC and no Secret. Set spec.redfishConnection")
	}
	secret, err := readSecret(ctx, secrets, namespace, conn.CredentialsSecretRef, infrav1.MissingCredentialsReason)
	if err != nil {
		return nil, err
	}
	address, ok := parseAddress(conn.Address)
	if !ok {
		return nil, newError(infrav1.CredentialsNotAuthorizedReason,
			"The address of BMC %q cannot be checked against annotation %s of Secret %s. "+
				"Write it as http(s)://host[:port][/path], with no user, query or fragment",
			address.Hostname(), infrav1.BMCAddressesAnnotation, secret.Name)
	}
	if conn.InsecureSkipVerify && conn.CABundleSecretRef != "" {
		return nil, newError(infrav1.InsecureCABundleConflictReason,
			"insecureSkipVerify and caBundleSecretRef contradict each other. Remove one of them")
	}
	if err := checkAnnotations(secret, address, conn); err != nil {
		return nil, err
	}

	username, password, err := readLogin(secret)
	if err != nil {
		return nil, err
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: conn.InsecureSkipVerify}
	if conn.CABundleSecretRef != "" {
		bundle, err := readBundle(ctx, secrets, namespace, conn.CABundleSecretRef)
		if err != nil {
			return nil, err
		}
		trustOnly(config, bundle, address.Hostname())
	}
	return &Grant{
		address: *address, tls: config, login: func() (string, string) { return username, password },
		secret: namespace + "/" + secret.Name, version: string(secret.UID) + "/" + secret.ResourceVersion,
		insecureMedia: secret.Annotations[infrav1.BMCInsecureMediaAnnotation] == "true",
	}, nil
}

// parseAddress returns what it could parse even of an invalid address, for the error message.
func parseAddress(address string) (u *url.URL, valid bool) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return &url.URL{}, false
	}
	if port := u.Port(); port != "" {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return u, false
		}
	}
	return u, (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(address, "?#")
}

// checkAnnotations checks that the Secret's annotations allow the destination and the transport.
func checkAnnotations(secret *corev1.Secret, address *url.URL, conn infrav1.RedfishConnection) error {
	deny := func(key, problem string, args ...any) error {
		return newError(infrav1.CredentialsNotAuthorizedReason, "Secret %s may not be sent to %s: annotation %s %s",
			secret.Name, address.Hostname(), key, fmt.Sprintf(problem, args...))
	}
	list, err := parseAllowList(secret.Annotations[infrav1.BMCAddressesAnnotation])
	insecure := address.Scheme == "http" || conn.InsecureSkipVerify
	consent, ca := secret.Annotations[infrav1.BMCInsecureTransportAnnotation], secret.Annotations[infrav1.BMCCASecretAnnotation]
	switch {
	case err != nil:
		return deny(infrav1.BMCAddressesAnnotation, "allows nothing, because %v. Set it to the addresses of your BMCs", err)
	case !list.allows(address.Hostname()):
		return deny(infrav1.BMCAddressesAnnotation, "does not list it. If this really is your BMC, add it")
	case insecure && consent != "true":
		return deny(infrav1.BMCInsecureTransportAnnotation,
			`must be exactly "true" for http:// or insecureSkipVerify%s. Set it, or use verified TLS`, nearMiss(consent, "true"))
	case conn.CABundleSecretRef != "" && ca != conn.CABundleSecretRef:
		return deny(infrav1.BMCCASecretAnnotation,
			"must be exactly the host's caBundleSecretRef%s. Make the two agree", nearMiss(ca, conn.CABundleSecretRef))
	}
	return nil
}

// nearMiss names a difference that is easy to overlook. It quotes neither value.
func nearMiss(value, wanted string) string {
	trimmed := strings.TrimFunc(value, isBlank)
	switch {
	case trimmed == wanted:
		return ", but has stray white space, such as a final newline"
	case strings.EqualFold(trimmed, wanted):
		return ", but is in the wrong case"
	case strings.EqualFold(strings.Trim(trimmed, quotes), wanted):
		return ", but has quotes inside its value"
	}
	return ""
}

// minSearchedPassword is the length below which a password occurs in other text by chance.
const minSearchedPassword = 6

// Grant is permission to send one Secret's credentials to one address. Only
// Authorize can make one, and a BMC client cannot be made without one.
type Grant struct {
	address url.URL
	tls     *tls.Config
	// login is a closure so that printing a Grant cannot show the password.
	login func() (username, password string)
	// tokens is nil unless the grant is for a session. The last one is in use.
	tokens          func() []string
	secret, version string
	insecureMedia   bool
}

// Address returns a copy of the address that was allowed.
func (g *Grant) Address() *url.URL { return new(g.address) }

// AllowsInsecureMedia reports whether the BMC may be told to fetch its medium over HTTP.
func (g *Grant) AllowsInsecureMedia() bool { return g.insecureMedia }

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
	if tokens := g.sessionTokens(); tokens == nil {
		req.SetBasicAuth(g.login())
	} else if token := tokens[len(tokens)-1]; token != "" {
		req.Header.Set(sessionHeader, token)
	}
	return true
}

// RevealedBy reports whether text repeats the password, a session's token or the
// Authorization header: as they are, in another case, quoted, or escaped as in a URL.
func (g *Grant) RevealedBy(text string) bool {
	username, password := g.login()
	pair := username + ":" + password
	encodings := []string{pair, base64.RawStdEncoding.EncodeToString([]byte(pair))}
	if password = strings.TrimSpace(password); len(password) >= minSearchedPassword {
		quoted := strconv.Quote(password)
		encodings = append(encodings, password, quoted[1:len(quoted)-1],
			url.QueryEscape(password), base64.RawStdEncoding.EncodeToString([]byte(password)))
	}
	encodings = append(encodings, g.secretTokens()...)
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
