package redfish

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

// Error is a failure of a BMC, or of the connection to it. Its message is safe for
// a condition: any text from the BMC in it is short, and has no credentials.
type Error struct {
	// Reason is a reason of the RedfishConnectionReady condition.
	Reason  string
	Message string

	errorResponse
	// If the BMC gave any text, Message is made of summary and bmcText.
	summary, bmcText string
	// textChanges counts how often bmcText has changed while the failure lasted.
	textChanges int
	// secretUnreadable marks a fault of Kubernetes, not of the BMC or its credentials.
	secretUnreadable bool
	// handshake marks a failure of TLS.
	handshake bool
	// beforeLogin marks a failure to find out where a session is opened.
	beforeLogin bool
	// cause is only logged.
	cause error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// Fault is the message without the BMC's own text. It is the same each time that the fault recurs.
func (e *Error) Fault() string { return cmp.Or(e.summary, e.Message) }

func (e *Error) sameFault(other *Error) bool {
	return e.Reason == other.Reason && e.Fault() == other.Fault()
}

// withBMCText adds the BMC's own text to the message, if there is any.
func (e *Error) withBMCText(text string) *Error {
	if text != "" {
		e.summary, e.bmcText = e.Message, text
		e.Message += `. The BMC said: "` + text + `"`
	}
	return e
}

// NeedsOperator reports whether the credentials or the spec must change before
// another try can succeed.
func (e *Error) NeedsOperator() bool {
	switch e.Reason {
	case infrav1.BMCUnreachableReason, infrav1.RedfishQueryFailedReason, infrav1.VirtualMediaUnavailableReason,
		infrav1.VirtualMediaInUseReason, infrav1.SecureBootNeedsVirtualMediaReason:
		return false
	}
	return !e.secretUnreadable
}

func queryFailed(format string, args ...any) *Error {
	return &Error{Reason: infrav1.RedfishQueryFailedReason, Message: fmt.Sprintf(format, args...)}
}

func connectionFailed(format string, args ...any) *Error {
	return &Error{Reason: infrav1.RedfishConnectionFailedReason, Message: fmt.Sprintf(format, args...)}
}

func unreachable(origin string, cause error) *Error {
	return &Error{
		Reason:  infrav1.BMCUnreachableReason,
		Message: fmt.Sprintf("The BMC at %s does not answer. Check its address, power and network; it is tried again every %s", origin, unreachableRetry),
		cause:   cause,
	}
}

func offOrigin(origin string) *Error {
	return connectionFailed("The BMC at %s points to another scheme, host or port, where its credentials may not go. "+
		"Set the host's address to the one that the BMC really serves", origin)
}

func badLink(origin string) *Error {
	return queryFailed("The BMC at %s gave a link that cannot be followed. Check that the address is a Redfish service", origin)
}

func notHTTP(origin string) *Error {
	return queryFailed("The reply of the BMC at %s is not HTTP/1.1, or has more than %d KiB of headers. Check the scheme and port",
		origin, maxHeaderSize>>10)
}

// classifyNetwork also drops a cause that repeats the credentials, so that it is
// not logged. A cause can quote a certificate or a header.
func (t *transport) classifyNetwork(err error) *Error {
	failure := classifyNetwork(t.origin, err)
	if failure.cause != nil && t.grant.RevealedBy(failure.cause.Error()) {
		failure.cause = nil
	}
	return failure
}

// classifyNetwork explains a request that got no complete response. It matches
// text only for the errors to which crypto/tls and net/http give no type.
func classifyNetwork(origin string, err error) *Error {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		op          *net.OpError
		failure     *Error
	)
	switch {
	case errors.As(err, &failure):
		return failure
	case errors.As(err, &certificate):
		failure = connectionFailed("The certificate of the BMC at %s is not trusted, has expired or is for another name. "+
			"Its SHA-256 fingerprint is %s. If the BMC's own console shows the same, add the certificate or its CA "+
			"to the Secret in caBundleSecretRef", origin, access.Fingerprint(certificate.UnverifiedCertificates[0]))
		failure.handshake = true
	case errors.As(err, &notTLS), errors.As(err, &op) && op.Op == "remote error", strings.HasPrefix(err.Error(), "tls: "):
		failure = connectionFailed("The TLS handshake with the BMC at %s failed. Check the scheme and port, and that it offers TLS 1.2", origin)
		failure.handshake = true
	case strings.Contains(err.Error(), "malformed "), strings.Contains(err.Error(), "headers exceeded"):
		// The error quotes the reply, so it is not kept.
		return notHTTP(origin)
	default:
		return unreachable(origin, err)
	}
	failure.cause = err
	return failure
}

// classifyStatus explains an error response. request is the method and the path.
func classifyStatus(origin, request string, answer errorResponse) *Error {
	var failure *Error
	switch status := answer.status; {
	case status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		failure = unreachable(origin, fmt.Errorf("HTTP %d", status))
	case status == http.StatusProxyAuthRequired:
		return proxyRefused(origin, status)
	case status == http.StatusUnauthorized:
		failure = connectionFailed("The BMC at %s refused the credentials (HTTP 401). Correct the Secret, where spaces and quotes count, "+
			"and check that the account is enabled. Until the Secret changes they are tried only every %s, "+
			"so that the account is not locked", origin, lockoutWait)
	case answer.busy:
		failure = queryFailed("The BMC at %s is busy, and answered %s with HTTP %d. It is tried again shortly; "+
			"if this lasts, check the server's console and the BMC's log", origin, request, status)
	// Some BMCs also answer 403 for a property that no account can write.
	case status == http.StatusForbidden && !answer.unsupported:
		failure = connectionFailed("The BMC at %s denied %s (HTTP 403). Give the account the right to control power and boot, "+
			"and check that its password need not be changed first", origin, request)
	default:
		failure = queryFailed("The BMC at %s answered %s with HTTP %d. Check the address and the BMC's log", origin, request, status)
	}
	failure.errorResponse = answer
	return failure
}
