package access

import (
	"context"
	"slices"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

const (
	byteOrderMark = '\uFEFF'
	quotes        = "\"'`“”‘’"
)

func isBlank(r rune) bool { return r == byteOrderMark || unicode.IsSpace(r) }

func readSecret(ctx context.Context, secrets client.Reader, namespace, name, reason string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	switch err := secrets.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); {
	case apierrors.IsNotFound(err):
		return nil, newError(reason, "Secret %s does not exist in namespace %s. Create it", name, namespace)
	case err != nil:
		failure := newError(reason, "Secret %s cannot be read. Check its name and the manager's access: %v", name, err)
		failure.Unreadable = true
		return nil, failure
	}
	return secret, nil
}

// readLogin rejects a login that cannot be right, because trying it would count towards a lockout.
func readLogin(secret *corev1.Secret) (username, password string, err error) {
	username, password = strings.TrimSpace(text(secret, "username")), text(secret, "password")
	var problem string
	switch {
	case username == "":
		problem = "lacks the key username, or it is empty. Give it both username and password, in lower case"
	case password == "":
		problem = "lacks the key password, or it is empty. Give it both username and password, in lower case"
	case strings.Contains(username, ":"):
		problem = "has a colon in its username, which basic authentication cannot carry. Use another account"
	case strings.ContainsAny(username+password, "\r\n"):
		problem = "has more than one line under username or password. Put only the value there"
	default:
		return username, password, nil
	}
	return "", "", newError(infrav1.MissingCredentialsReason, "Secret %s %s", secret.Name, problem)
}

func readBundle(ctx context.Context, secrets client.Reader, namespace, name string) ([][]byte, error) {
	secret, err := readSecret(ctx, secrets, namespace, name, infrav1.CABundleFetchFailedReason)
	if err != nil {
		return nil, err
	}
	bundle := Bundle(secret)
	if !slices.ContainsFunc(bundle, func(der []byte) bool { return parse(der) != nil }) {
		return nil, newError(infrav1.CABundleFetchFailedReason,
			"Secret %s has no PEM certificate under ca.crt or tls.crt. Put the CA of the BMC there", name)
	}
	return bundle, nil
}

// text returns a value without what echo and editors add to it. Spaces stay,
// since a password may end in one. Windows PowerShell writes UTF-16.
func text(secret *corev1.Secret, key string) string {
	value, _, _ := transform.Bytes(xunicode.BOMOverride(transform.Nop), secret.Data[key]) // Invalid UTF-16 becomes U+FFFD, not an error.
	return strings.Trim(string(value), "\r\n"+string(byteOrderMark))
}
