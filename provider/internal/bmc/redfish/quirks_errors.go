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

// longestRetryAfter bounds the pause for which a BMC can ask.
const longestRetryAfter = 5 * time.Minute

// refusal is what a BMC's answer says about the next try.
type refusal struct {
	// status is the HTTP status of the BMC's answer, or zero if it gave none.
	status int
	// busy means that the same request may work soon.
	busy bool
	// unsupported means that it never will.
	unsupported bool
	// precondition means that it may with another If-Match.
	precondition bool
	// unseen means that the BMC accepted a write, and shows no sign of it.
	unseen     bool
	retryAfter time.Duration
}

// Message IDs are sentences in camel case, both in the standard's registry and
// in those of vendors, and the same few words recur in all of them.
var (
	messageID         = regexp.MustCompile(`"(?i:MessageId|code)"\s*:\s*"([\w.]+)"`)
	busyWords         = regexp.MustCompile(`InUse|InStandby|Busy|Temporar|NotReady|InProgress|ShuttingDown|During|POST`)
	unsupportedWords  = regexp.MustCompile(`NotInList|NotSupported|Unsupported|NotWritable`)
	preconditionWords = regexp.MustCompile(`Precondition|(?i:etag)`)
)

func readRefusal(resp *http.Response, body []byte) refusal {
	ids := messageID.FindAllSubmatch(body, maxMembers)
	says := func(words *regexp.Regexp, statuses ...int) bool {
		return slices.Contains(statuses, resp.StatusCode) || slices.ContainsFunc(ids, func(id [][]byte) bool { return words.Match(id[1]) })
	}
	r := refusal{status: resp.StatusCode}
	// To try a login again would hasten a lockout.
	if r.status == http.StatusUnauthorized {
		return r
	}
	r.retryAfter = parseRetryAfter(resp.Header.Get("Retry-After"))
	r.busy = says(busyWords, http.StatusRequestTimeout, http.StatusConflict, http.StatusLocked, http.StatusTooManyRequests) || r.retryAfter > 0
	r.unsupported = says(unsupportedWords, http.StatusNotImplemented)
	r.precondition = says(preconditionWords, http.StatusPreconditionFailed, http.StatusPreconditionRequired)
	if r.status > http.StatusNotImplemented {
		// That is an outage, which has a pace of its own.
		r.busy = false
	}
	return r
}

// parseRetryAfter reads seconds or a date, and returns zero for anything else.
func parseRetryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return min(max(time.Duration(seconds)*time.Second, firstPause), longestRetryAfter)
	}
	if date, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(date), firstPause), longestRetryAfter)
	}
	return 0
}

// refusalOf returns the zero value for an error that is no answer of a BMC.
func refusalOf(err error) refusal {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.refusal
	}
	return refusal{}
}

// hasStatus reports whether err is an answer with one of the statuses.
func hasStatus(err error, statuses ...int) bool {
	return slices.Contains(statuses, refusalOf(err).status)
}

// isRejected reports whether the BMC understood who was asking and turned down
// this one request, so that another form of it may work.
func isRejected(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.status != 0 && failure.Reason == infrav1.RedfishQueryFailedReason
}

// isForbidden reports whether the account lacks the right to one request. It may have others.
func isForbidden(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.status == http.StatusForbidden
}

// refusedForm reports whether the BMC, being neither busy nor broken, objects
// to the request itself.
func refusedForm(err error) bool {
	r := refusalOf(err)
	return isRejected(err) && !r.busy && r.status >= http.StatusBadRequest && r.status != http.StatusInternalServerError
}

// ineffective is the error of a write that was accepted, and came to nothing.
func ineffective(format string, args ...any) *Error {
	failure := queryFailed(format, args...)
	failure.status = http.StatusOK
	return failure
}

func isIneffective(err error) bool { return hasStatus(err, http.StatusOK) }

// dispensable reports whether work can go on without the resource that gave
// err. It cannot after a refused login, or a link to another origin.
func dispensable(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Reason != infrav1.RedfishConnectionFailedReason || isForbidden(err))
}
