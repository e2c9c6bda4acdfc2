package agent

import (
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"
)

const probeTimeout = time.Minute

// guard turns a panic of step into an error that says where it happened.
func guard(step func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("the inspector crashed at %s: %w", panicSite(), value)
		default: // Any other value may hold a secret.
			err = fmt.Errorf("the inspector crashed at %s", panicSite())
		}
	}()
	return step()
}

// panicSite is for the function that recovers.
func panicSite() string {
	const ownFrames = 3 // Callers, panicSite and its caller.
	stack := make([]uintptr, 16)
	frames := runtime.CallersFrames(stack[:runtime.Callers(ownFrames, stack)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}

// probe returns what read finds, unless it panics or hangs, as a read of sysfs
// does behind a dead controller. Such a read cannot be ended, so it is left.
func probe[T any](what string, read func() T) (T, error) {
	var found, nothing T
	done := make(chan error, 1)
	go func() { done <- guard(func() error { found = read(); return nil }) }()
	select {
	case err := <-done:
		if err != nil {
			return nothing, fmt.Errorf("cannot probe the %s: %w", what, err)
		}
		return found, nil
	case <-time.After(probeTimeout):
		return nothing, fmt.Errorf("cannot probe the %s: no answer within %s", what, probeTimeout)
	}
}
