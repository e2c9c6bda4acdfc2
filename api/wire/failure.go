package wire

import (
	"errors"
	"strings"
)

// Failure is the body of RouteProvisionFailed and RouteCleanFailed.
type Failure struct {
	Reason string `json:"reason"`
	// Cause is this project's addition. Without it, the manager guesses from the reason.
	Cause Cause `json:"cause,omitempty"`
}

// Cause says what a failure was due to. It becomes a host's status.failureCause.
type Cause string

// The causes.
const (
	CauseHost          Cause = "Host"
	CauseImage         Cause = "Image"
	CauseBootstrapData Cause = "BootstrapData"
	CauseConfiguration Cause = "Configuration"
)

type causedError struct {
	error
	cause Cause
}

func (e causedError) Unwrap() error { return e.error }

// Wrap gives err this cause, unless it is nil or already has one.
func (c Cause) Wrap(err error) error {
	if err == nil || errors.As(err, new(causedError)) {
		return err
	}
	return causedError{err, c}
}

// FailureOf describes an error. One that was given no cause is the host's.
func FailureOf(err error) Failure {
	caused, _ := errors.AsType[causedError](CauseHost.Wrap(err))
	// The manager drops line feeds, which would run the parts of a joined error together.
	return Failure{Reason: strings.ReplaceAll(err.Error(), "\n", "; "), Cause: caused.cause}
}
