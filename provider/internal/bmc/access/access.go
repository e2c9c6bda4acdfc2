// Package access decides whether the BMC credentials in a Secret may be
// sent to the address that a PhysicalHost gives.
//
// Only annotations on the Secret can allow a destination. Otherwise whoever may
// edit a host could read any Secret, by pointing the host at their own server.
package access

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/url"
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
		if config.RootCAs, err = readRoots(ctx, secrets, namespace, conn.CABundleSecretRef); err != nil {
			return nil, err
		}
	}
	return &Grant{address: *address, tls: config, login: func() (string, string) { return username, password }}, nil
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
