package redfish

import (
	"cmp"
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Pauses between requests start short, for hardware that is quick, and then double.
const (
	firstPause = 100 * time.Millisecond
	maxPause   = 2 * time.Second
)

func pollDelay() wait.DelayFunc {
	return wait.Backoff{Duration: firstPause, Factor: 2, Cap: maxPause, Steps: math.MaxInt}.DelayFunc()
}

// poll calls check until it is done or fails, or the timeout has passed. The
// timeout is not put on the context, so that check runs once more after it.
func poll(ctx context.Context, timeout time.Duration, check func() (done bool, err error)) (done bool, err error) {
	deadline := time.Now().Add(timeout)
	err = pollDelay().Until(ctx, true, true, func(context.Context) (_ bool, err error) {
		done, err = check()
		return done || !time.Now().Before(deadline), err
	})
	return done, err
}

// retryWhileBusy calls try until it says that another try is pointless, or
// busyTimeout has passed. It returns the last error.
func retryWhileBusy(ctx context.Context, try func() (again bool, err error)) (err error) {
	_, interrupted := poll(ctx, busyTimeout, func() (done bool, _ error) {
		var again bool
		again, err = try()
		// If the BMC has asked for a pause, the worker does the waiting.
		return !again || responseOf(err).retryAfter > 0, nil
	})
	return cmp.Or(interrupted, err)
}
