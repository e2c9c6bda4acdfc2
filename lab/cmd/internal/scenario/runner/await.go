package runner

import (
	"context"
	"errors"
	"time"
)

// pollInterval is the time between two looks of a wait.
const pollInterval = 250 * time.Millisecond

// await calls try until it returns nil, or a final error, or limit has passed.
// It then returns try's last error.
func await(ctx context.Context, limit time.Duration, try func() error) error {
	return awaitEvery(ctx, pollInterval, limit, try)
}

func awaitEvery(ctx context.Context, interval, limit time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; {
		err := try()
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		if err == nil || isFinal(err) || !time.Now().Before(deadline) {
			return err
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// final marks an error that no waiting will cure.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func isFinal(err error) bool { return errors.As(err, &final{}) || isLost(err) }
