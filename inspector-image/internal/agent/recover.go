package agent

import (
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

const probeTimeout = time.Minute

// Package wait would log the value of a panic before it passes the panic on.
func init() { utilruntime.PanicHandlers = nil }

// catchPanic turns a panic in step into an error that says where it happened.
func catchPanic(step func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("the inspector crashed at %s: %w", panicLocation(), value)
		default: // Any other value may hold a secret.
			err = fmt.Errorf("the inspector crashed at %s", panicLocation())
		}
	}()
	return step()
}

// panicLocation returns the file and line of the current panic. It takes the oldest
// one on the stack, because package wait recovers and panics again.
func panicLocation() (location string) {
	stack := make([]uintptr, 64)
	frames := runtime.CallersFrames(stack[:runtime.Callers(0, stack)])
	for panicked, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function == "runtime.gopanic" {
			panicked = true
		} else if panicked && !strings.HasPrefix(frame.Function, "runtime.") {
			location, panicked = fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line), false
		}
	}
	return location
}

// probe returns what read finds, unless it panics or hangs.
func probe[T any](what string, read func() T) (T, error) {
	found, err := withTimeout(func() (T, error) { return read(), nil })
	if err != nil {
		err = fmt.Errorf("cannot probe the %s: %w", what, err)
	}
	return found, err
}

// withTimeout runs a step that may panic or hang, as a read of sysfs does behind a dead
// controller. A hung step cannot be stopped, so its goroutine is abandoned.
func withTimeout[T any](step func() (T, error)) (T, error) {
	var result, nothing T
	done := make(chan error, 1)
	go func() {
		done <- catchPanic(func() (err error) {
			result, err = step()
			return err
		})
	}()
	select {
	case err := <-done:
		return result, err
	case <-time.After(probeTimeout):
		return nothing, fmt.Errorf("no answer within %s", probeTimeout)
	}
}
