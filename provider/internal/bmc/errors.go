package bmc

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Error is a fault of a BMC, or of the way to it. Its message is fit for a
// condition: it is the same each time that the fault recurs, and it quotes no
// response body, which could repeat the credentials.
type Error struct {
	// Reason is a reason of the RedfishConnectionReady condition.
	Reason  string
	Message string

	// status is the HTTP status of the BMC's answer, or zero if it gave none.
	status int
	// secretUnreadable marks a fault of Kubernetes, not of the BMC or its credentials.
	secretUnreadable bool
	// cause is for the log alone.
	cause error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// NeedsOperator reports whether the credentials or the spec must change before
// another try can succeed.
func (e *Error) NeedsOperator() bool {
	switch e.Reason {
	case infrav1.BMCUnreachableReason, infrav1.RedfishQueryFailedReason:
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

// classifyNetwork explains a request that got no complete answer.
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
			"Renew it, or name its CA in caBundleSecretRef", origin)
	case errors.As(err, &notTLS), errors.As(err, &op) && op.Op == "remote error", strings.HasPrefix(err.Error(), "tls: "):
		failure = connectionFailed("The TLS handshake with the BMC at %s failed. Check the scheme and port, and that it offers TLS 1.2", origin)
	default:
		return unreachable(origin, err)
	}
	failure.cause = err
	return failure
}

// classifyStatus explains an answer that is no success.
func classifyStatus(origin string, req *http.Request, status int) *Error {
	var failure *Error
	switch status {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		failure = unreachable(origin, fmt.Errorf("HTTP %d", status))
	case http.StatusProxyAuthRequired:
		return proxyRefused(origin, status)
	case http.StatusUnauthorized:
		failure = connectionFailed("The BMC at %s refused the credentials (HTTP 401). Correct the Secret; "+
			"until it changes they are tried only every %s, so that the account is not locked", origin, lockoutWait)
	case http.StatusForbidden:
		failure = connectionFailed("The BMC at %s denied %s %s (HTTP 403). Give the account the right to control power and boot",
			origin, req.Method, clip(req.URL.EscapedPath()))
	default:
		failure = queryFailed("The BMC at %s answered %s %s with HTTP %d. Check the address and the BMC's log",
			origin, req.Method, clip(req.URL.EscapedPath()), status)
	}
	failure.status = status
	return failure
}

// hasStatus reports whether err is an answer with one of the statuses.
func hasStatus(err error, statuses ...int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(statuses, failure.status)
}

// Declined reports whether the BMC understood who was asking and turned down
// this one request, so that another form of it may work.
func Declined(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.status != 0 && failure.Reason == infrav1.RedfishQueryFailedReason
}
