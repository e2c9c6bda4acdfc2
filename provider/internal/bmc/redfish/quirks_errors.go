package redfish

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// maxRetryAfter bounds the pause for which a BMC can ask.
const maxRetryAfter = 5 * time.Minute

// errorResponse is what an error response of a BMC says about a retry.
type errorResponse struct {
	// status is the HTTP status of the BMC's answer, or zero if it gave none.
	status int
	// busy means that the same request may work soon.
	busy bool
	// unsupported means that it never will.
	unsupported bool
	// precondition means that it may with another If-Match.
	precondition bool
	// unlicensed means that the BMC wants a licence, and aboutParameter other parameters.
	unlicensed, aboutParameter bool
	// unconfirmed means that the BMC accepted a write, but does not report its effect.
	unconfirmed bool
	retryAfter  time.Duration
}

// Message IDs are sentences in camel case, and the same few words recur in the
// standard's registry and in those of vendors. gofish's common.Error finds IDs
// only under "error", but BMCs also put them at the top or on a property.
var (
	messageID         = regexp.MustCompile(`"(?i:MessageId|code)"\s*:\s*"([\w.]+)"`)
	busyWords         = regexp.MustCompile(`InUse|InStandby|Busy|Temporar|NotReady|InProgress|ShuttingDown|During|POST`)
	unsupportedWords  = regexp.MustCompile(`NotInList|NotSupported|Unsupported|NotWritable`)
	licenceWords      = regexp.MustCompile(`(?i)licen[sc]e|\bLIC50[0-9]`)
	parameterWords    = regexp.MustCompile(`Parameter|Property`)
	preconditionWords = regexp.MustCompile(`Precondition|(?i:etag)`)
)

func parseErrorResponse(resp *http.Response, body []byte) errorResponse {
	ids := messageID.FindAllSubmatch(body, maxMembers)
	says := func(words *regexp.Regexp, statuses ...int) bool {
		return slices.Contains(statuses, resp.StatusCode) || slices.ContainsFunc(ids, func(id [][]byte) bool { return words.Match(id[1]) })
	}
	r := errorResponse{status: resp.StatusCode}
	// A failed login is never retried, because that would lock the account sooner.
	if r.status == http.StatusUnauthorized {
		return r
	}
	r.retryAfter = parseRetryAfter(resp.Header.Get("Retry-After"))
	r.busy = says(busyWords, http.StatusRequestTimeout, http.StatusConflict, http.StatusLocked, http.StatusTooManyRequests) || r.retryAfter > 0
	r.unsupported = says(unsupportedWords, http.StatusNotImplemented)
	r.unlicensed, r.aboutParameter = says(licenceWords), says(parameterWords)
	r.precondition = says(preconditionWords, http.StatusPreconditionFailed, http.StatusPreconditionRequired)
	if r.status > http.StatusNotImplemented {
		// These statuses mean an outage, which has its own retry interval.
		r.busy = false
	}
	return r
}

// parseRetryAfter reads seconds or a date, and returns zero for anything else.
func parseRetryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return min(max(time.Duration(seconds)*time.Second, firstPause), maxRetryAfter)
	}
	if date, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(date), firstPause), maxRetryAfter)
	}
	return 0
}

// responseOf returns the zero value if err did not come from a response of a BMC.
func responseOf(err error) errorResponse {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.errorResponse
	}
	return errorResponse{}
}

// hasStatus reports whether err is an answer with one of the statuses.
func hasStatus(err error, statuses ...int) bool {
	return slices.Contains(statuses, responseOf(err).status)
}

// isRejected reports whether the BMC accepted the login and rejected this one
// request, so that another variant of it may work.
func isRejected(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.status != 0 && failure.Reason == infrav1.RedfishQueryFailedReason
}

// isForbidden reports whether the account lacks the right to one request. It may have others.
func isForbidden(err error) bool { return hasStatus(err, http.StatusForbidden) }

// isInvalidRequest reports whether the BMC rejected the request for its content,
// and not because it is busy or broken.
func isInvalidRequest(err error) bool {
	r := responseOf(err)
	return isRejected(err) && !r.busy && r.status >= http.StatusBadRequest && r.status != http.StatusInternalServerError
}

// noEffect returns the error of a write that was accepted and changed nothing.
func noEffect(format string, args ...any) *Error {
	failure := queryFailed(format, args...)
	failure.status = http.StatusOK
	return failure
}

func hadNoEffect(err error) bool { return hasStatus(err, http.StatusOK) }

// isIgnorable reports whether work can go on without the resource that gave err.
// It cannot after a failed login, or a link to another origin.
func isIgnorable(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Reason != infrav1.RedfishConnectionFailedReason || isForbidden(err))
}
