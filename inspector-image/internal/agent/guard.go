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

// panicSite returns the file and line of the current panic. It takes the oldest
// one on the stack, because package wait recovers and panics again.
func panicSite() (site string) {
	stack := make([]uintptr, 64)
	frames := runtime.CallersFrames(stack[:runtime.Callers(0, stack)])
	for panicked, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function == "runtime.gopanic" {
			panicked = true
		} else if panicked && !strings.HasPrefix(frame.Function, "runtime.") {
			site, panicked = fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line), false
		}
	}
	return site
}

// probe returns what read finds, unless it panics or hangs.
func probe[T any](what string, read func() T) (T, error) {
	var found, nothing T
	if err := bounded(func() error { found = read(); return nil }); err != nil {
		return nothing, fmt.Errorf("cannot probe the %s: %w", what, err)
	}
	return found, nil
}

// bounded guards a step that may hang, as a read of sysfs does behind a dead
// controller. Such a step cannot be ended, so it is left.
func bounded(step func() error) error {
	done := make(chan error, 1)
	go func() { done <- guard(step) }()
	select {
	case err := <-done:
		return err
	case <-time.After(probeTimeout):
		return fmt.Errorf("no answer within %s", probeTimeout)
	}
}
