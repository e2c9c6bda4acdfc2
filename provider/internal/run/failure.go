package run

import (
	"fmt"
	"regexp"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// Failure is the outcome of a run that went wrong.
type Failure struct {
	// Cause is empty if it is not known.
	Cause infrav1.FailureCause
	// Reason and Message are those of a condition.
	Reason, Message string
}

func failure(cause infrav1.FailureCause, reason, format string, args ...any) Failure {
	return Failure{cause, reason, fmt.Sprintf(format, args...)}
}

// Failure explains a run that has failed or run out of time. It says more if the credentials are loaded.
func (r *Run) Failure(timeouts Timeouts) Failure { return r.Purpose.failure(r, timeouts) }

// Check returns why an active run can no longer end well, or nil, so that its owner need
// not wait for the deadline. The credentials must have been loaded.
func (r *Run) Check() *Failure {
	if !r.Credentials.Intact() {
		reason := infrav1.InspectionFailedReason
		if r.in(Writing) {
			reason = infrav1.DeploymentFailedReason
		}
		return new(failure(infrav1.CauseConfiguration, reason,
			"The token Secret %s was deleted or replaced during the run, which locks the inspector out. Find out what did that",
			r.Host.Name+token.SecretSuffix))
	}
	if changed := r.changedSettings(); changed != "" {
		return new(failure(infrav1.CauseConfiguration, infrav1.SpecChangedReason,
			"Host %s had fetched its boot script when this changed: %s. Check that the new values are those that you want", r.Host.Name, changed))
	}
	return nil
}

// MovedOn reports whether a later version of the host shows that the run has changed its
// phase or its owner, or that the inspector has sent the outcome of its write.
func (r *Run) MovedOn(latest *infrav1.PhysicalHost) bool {
	later := &Run{Purpose: r.Purpose, Host: latest}
	return latest.Status.State != r.Host.Status.State || latest.ConsumerName() != r.Host.ConsumerName() ||
		later.in(Writing) && later.hasSignal(outcomeSignals...)
}

// phrases show the cause of a failure from an inspector that does not state it, such as
// the original's. A reason leads with its cause and goes on to URLs, quoted errors and
// remedies, so the phrase that comes first decides; of two, the one listed first.
var phrases = []struct {
	cause  infrav1.FailureCause
	phrase *regexp.Regexp
}{
	{infrav1.CauseHost, regexp.MustCompile(`(?i)(image |disk )?write (failed|error)|(failed|unable) to write|writing (the )?image|` +
		`i/o error|input/output error|\bno (\w+ )*disks?\b|no longer the disk|another disk|cannot (probe|read|disable)|the firmware|inspector crashed|rootDeviceHints`)},
	{infrav1.CauseConfiguration, regexp.MustCompile(`(?i)(target|requested|named|pinned) disk.* (not found|not eligible|is )|beskar7\.[a-z]|kernel (command )?line`)},
	{infrav1.CauseBootstrapData, regexp.MustCompile(`(?i)bootstrap|user-?data|cloud-config|network[- ]data`)},
	{infrav1.CauseImage, regexp.MustCompile(`(?i)\bimage\b|digest|checksum|sha-?256|download|COS_OEM|\bESP\b|EFI system partition|boot ?loader`)},
}

// wrongDigest decides wherever it stands, since a digest is checked as part of the write.
var wrongDigest = regexp.MustCompile(`(?i)(digest|checksum|sha-?256).{0,20}(mismatch|not match)`)

// causeOf returns the cause that an inspector has stated, or else guesses it from the reason.
// If that shows nothing it is the host's, or a broken host would be every replacement's first choice.
func causeOf(stated wire.Cause, reason string) infrav1.FailureCause {
	switch stated {
	case wire.CauseHost, wire.CauseImage, wire.CauseBootstrapData, wire.CauseConfiguration:
		return infrav1.FailureCause(stated)
	}
	if wrongDigest.MatchString(reason) {
		return infrav1.CauseImage
	}
	cause, first := infrav1.CauseHost, len(reason)
	for _, p := range phrases {
		if at := p.phrase.FindStringIndex(reason); at != nil && at[0] < first {
			cause, first = p.cause, at[0]
		}
	}
	return cause
}

// remedy says where to look after an inspector's failure.
func remedy(cause infrav1.FailureCause) string {
	switch cause {
	case infrav1.CauseImage:
		return "Check the image and its digest"
	case infrav1.CauseBootstrapData:
		return "Check the bootstrap data"
	case infrav1.CauseConfiguration:
		return "Check the machine's spec"
	}
	return "Check the server's disks and its console"
}
