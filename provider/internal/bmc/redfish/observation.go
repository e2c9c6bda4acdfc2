package redfish

import (
	"reflect"
	"regexp"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Observation is the result of the latest probe or failed command: Err, or else System.
type Observation struct {
	System System
	Err    *Error
}

// maxTextChanges is how often a BMC's text may change the message of one lasting fault.
const maxTextChanges = 3

// numbers matches the times, counters and IDs in a BMC's text.
var numbers = regexp.MustCompile(`[[:alnum:]]*[0-9][[:alnum:]]*`)

func sameButForNumbers(a, b string) bool {
	return (a == "") == (b == "") && numbers.ReplaceAllString(a, "") == numbers.ReplaceAllString(b, "")
}

// withStableMessage keeps the previous message of a lasting fault, unless the BMC
// says something new. Each new message is a write to the host's status, and some
// BMCs put the time or a request ID into every response.
func (o *Observation) withStableMessage(before *Observation) *Observation {
	if o.Err == nil || before == nil || before.Err == nil || !o.Err.sameFault(before.Err) {
		return o
	}
	stable, now, last := *o, *o.Err, before.Err
	now.textChanges = last.textChanges
	if now.Reason == infrav1.BMCUnreachableReason || now.textChanges == maxTextChanges ||
		sameButForNumbers(now.bmcText, last.bmcText) {
		now.Message, now.summary, now.bmcText = last.Message, last.summary, last.bmcText
	} else {
		now.textChanges++
	}
	stable.Err = &now
	return &stable
}

func (o *Observation) equal(other *Observation) bool {
	if o.Err != nil && other.Err != nil {
		return o.Err.Reason == other.Err.Reason && o.Err.Message == other.Err.Message
	}
	return o.Err == other.Err && reflect.DeepEqual(o.System, other.System)
}
