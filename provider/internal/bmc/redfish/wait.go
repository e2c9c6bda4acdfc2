package redfish

import (
	"context"
	"time"
)

// Waits for a BMC start short, for hardware that is quick, and then double.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
)

// pacer spaces the tries of a loop.
type pacer struct{ last time.Duration }

func (p *pacer) wait(ctx context.Context) error {
	p.last = min(max(2*p.last, firstPause), longestPause)
	return sleep(ctx, p.last)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// poll calls check until it is done or fails, or limit has passed. It returns
// what check said last.
func poll(ctx context.Context, limit time.Duration, check func() (done bool, err error)) (bool, error) {
	var pace pacer
	for deadline := time.Now().Add(limit); ; {
		if done, err := check(); done || err != nil || !time.Now().Before(deadline) {
			return done, err
		}
		if err := pace.wait(ctx); err != nil {
			return false, err
		}
	}
}

// whileBusy calls try until it says that another try is pointless, or limit has
// passed. It returns the last error.
func whileBusy(ctx context.Context, limit time.Duration, try func() (again bool, err error)) (err error) {
	_, interrupted := poll(ctx, limit, func() (done bool, _ error) {
		var again bool
		again, err = try()
		// A pause that the BMC has asked for is left to the worker.
		return !again || refusalOf(err).retryAfter > 0, nil
	})
	if interrupted != nil {
		return interrupted
	}
	return err
}
