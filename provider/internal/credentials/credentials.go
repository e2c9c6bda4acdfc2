// Package credentials decides whether the BMC credentials in a Secret may be
// sent to the address that a PhysicalHost gives.
//
// Only annotations on the Secret can allow a destination. Editing a host is a
// lesser right than reading a Secret, and must not be a way to read one.
package credentials

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

const byteOrderMark = '\uFEFF'

// Grant is leave to send one Secret's credentials to one address. Only
// Authorize can make one, and a BMC client cannot be made without one.
type Grant struct {
	address url.URL
	tls     *tls.Config
	// login is a closure so that printing a Grant cannot show the password.
	login func(*http.Request)
}

// Address returns the address that was allowed.
func (g *Grant) Address() url.URL { return g.address }

// TLSConfig returns the settings with which the BMC's certificate is checked.
func (g *Grant) TLSConfig() *tls.Config { return g.tls.Clone() }

// Covers reports whether u has the scheme, host and port of the address.
func (g *Grant) Covers(u *url.URL) bool {
	return u.User == nil && Origin(u) == Origin(&g.address)
}

// Sign adds the credentials to req, unless it goes where the grant does not
// cover. It reports whether it did.
func (g *Grant) Sign(req *http.Request) bool {
	if !g.Covers(req.URL) {
		return false
	}
	g.login(req)
	return true
}

// Origin returns the scheme, host and port of u in a form that can be compared.
func Origin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// Refusal says why there is no Grant. It never holds a value from a Secret.
type Refusal struct {
	// Reason is a reason of the RedfishConnectionReady condition.
	Reason  string
	Message string
	// Unreadable means that Kubernetes gave no answer about a Secret, so that the
	// next try may succeed although nothing has changed.
	Unreadable bool
}

func (r *Refusal) Error() string { return r.Message }

func refuse(reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Authorize applies the policy to the connection of a host in namespace. The
// error is always a *Refusal.
func Authorize(ctx context.Context, secrets client.Reader, namespace string, conn infrav1.RedfishConnection) (*Grant, error) {
	secret, err := readSecret(ctx, secrets, namespace, conn.CredentialsSecretRef, infrav1.MissingCredentialsReason)
	if err != nil {
		return nil, err
	}
	address, ok := parseAddress(conn.Address)
	if !ok {
		return nil, refuse(infrav1.CredentialsNotAuthorizedReason,
			"The address of BMC %q cannot be checked against annotation %s of Secret %s. "+
				"Write it as http(s)://host[:port][/path], with no user, query or fragment",
			address.Hostname(), infrav1.BMCAddressesAnnotation, secret.Name)
	}
	if conn.InsecureSkipVerify && conn.CABundleSecretRef != "" {
		return nil, refuse(infrav1.InsecureCABundleConflictReason,
			"insecureSkipVerify and caBundleSecretRef contradict each other. Remove one of them")
	}
	if err := checkAnnotations(secret, address, conn); err != nil {
		return nil, err
	}

	username, password := strings.TrimSpace(text(secret, "username")), text(secret, "password")
	if username == "" || password == "" {
		return nil, refuse(infrav1.MissingCredentialsReason,
			"Secret %s lacks the key username or password. Give it both", secret.Name)
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: conn.InsecureSkipVerify}
	if conn.CABundleSecretRef != "" {
		if config.RootCAs, err = readRoots(ctx, secrets, namespace, conn.CABundleSecretRef); err != nil {
			return nil, err
		}
	}
	login := func(req *http.Request) { req.SetBasicAuth(username, password) }
	return &Grant{address: *address, tls: config, login: login}, nil
}

// parseAddress returns as much as it could read, also of an address that is not valid.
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

// checkAnnotations asks the Secret about the destination and the transport.
func checkAnnotations(secret *corev1.Secret, address *url.URL, conn infrav1.RedfishConnection) error {
	deny := func(key, problem string, args ...any) error {
		return refuse(infrav1.CredentialsNotAuthorizedReason, "Secret %s may not be sent to %s: annotation %s %s",
			secret.Name, address.Hostname(), key, fmt.Sprintf(problem, args...))
	}
	list, err := parseAllowList(secret.Annotations[infrav1.BMCAddressesAnnotation])
	insecure := address.Scheme == "http" || conn.InsecureSkipVerify
	switch {
	case err != nil:
		return deny(infrav1.BMCAddressesAnnotation, "allows nothing, because %v. Set it to the addresses of your BMCs", err)
	case !list.allows(address.Hostname()):
		return deny(infrav1.BMCAddressesAnnotation, "does not list it. If this really is your BMC, add it")
	case insecure && secret.Annotations[infrav1.BMCInsecureTransportAnnotation] != "true":
		return deny(infrav1.BMCInsecureTransportAnnotation,
			`must be exactly "true" for http:// or insecureSkipVerify. Set it, or use verified TLS`)
	case conn.CABundleSecretRef != "" && secret.Annotations[infrav1.BMCCASecretAnnotation] != conn.CABundleSecretRef:
		return deny(infrav1.BMCCASecretAnnotation, "must be exactly the host's caBundleSecretRef. Make the two agree")
	}
	return nil
}

func readSecret(ctx context.Context, secrets client.Reader, namespace, name, reason string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	switch err := secrets.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); {
	case apierrors.IsNotFound(err):
		return nil, refuse(reason, "Secret %s does not exist in namespace %s. Create it", name, namespace)
	case err != nil:
		refusal := refuse(reason, "Secret %s cannot be read. Check its name and the manager's access: %v", name, err)
		refusal.Unreadable = true
		return nil, refusal
	}
	return secret, nil
}

func readRoots(ctx context.Context, secrets client.Reader, namespace, name string) (*x509.CertPool, error) {
	secret, err := readSecret(ctx, secrets, namespace, name, infrav1.CABundleFetchFailedReason)
	if err != nil {
		return nil, err
	}
	bundle := text(secret, "ca.crt")
	if bundle == "" {
		bundle = text(secret, corev1.TLSCertKey)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimSpace(bundle))) {
		return nil, refuse(infrav1.CABundleFetchFailedReason,
			"Secret %s has no PEM certificate under ca.crt or tls.crt. Put the CA of the BMC there", name)
	}
	return roots, nil
}

// text returns a value without what echo and editors add to it. Spaces stay,
// since a password may end in one.
func text(secret *corev1.Secret, key string) string {
	return strings.Trim(string(secret.Data[key]), "\r\n"+string(byteOrderMark))
}
