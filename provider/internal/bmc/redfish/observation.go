package redfish

import (
	"regexp"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// maxRewordings is how often a BMC's text may change the message of one lasting fault.
const maxRewordings = 3

// numbers are what differs between two tellings of one fault: times, counters and IDs.
var numbers = regexp.MustCompile(`[[:alnum:]]*[0-9][[:alnum:]]*`)

// quoting adds the BMC's own text to the message, if there is any.
func (e *Error) quoting(text string) *Error {
	if text != "" {
		e.quote = `. The BMC said: "` + text + `"`
		e.Message += e.quote
	}
	return e
}

// Fault is the message without the BMC's own text. It is the same each time that the fault recurs.
func (e *Error) Fault() string { return strings.TrimSuffix(e.Message, e.quote) }

func (e *Error) sameFault(other *Error) bool {
	return e.Reason == other.Reason && e.Fault() == other.Fault()
}

// steadied returns the observation with the text that the BMC gave before, unless
// it has something new to say. Each new message is a write to the host's status,
// and some BMCs put the time or a request ID into every answer.
func (o *Observation) steadied(before *Observation) *Observation {
	if o.Err == nil || before == nil || before.Err == nil || !o.Err.sameFault(before.Err) {
		return o
	}
	steady, now, last := *o, *o.Err, before.Err
	now.rewordings = last.rewordings
	if now.Reason == infrav1.BMCUnreachableReason || now.rewordings == maxRewordings ||
		numbers.ReplaceAllString(now.quote, "") == numbers.ReplaceAllString(last.quote, "") {
		now.Message, now.quote = last.Message, last.quote
	} else {
		now.rewordings++
	}
	steady.Err = &now
	return &steady
}
