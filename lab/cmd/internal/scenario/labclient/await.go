package labclient

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// PollInterval is the pause between two tries of Await.
	PollInterval = 250 * time.Millisecond
	// ClusterTimeout is long enough for a cluster to recover from a fault, and for
	// a release, which can take two minutes.
	ClusterTimeout = 3 * time.Minute
)

// Await calls try until it returns nil or a permanent error, or the timeout has
// passed, and returns try's last error. With a timeout of zero it tries once.
func Await(ctx context.Context, timeout time.Duration, try func() error) error {
	return AwaitEvery(ctx, PollInterval, timeout, try)
}

// AwaitEvery is Await with another pause between tries.
func AwaitEvery(ctx context.Context, interval, timeout time.Duration, try func() error) (err error) {
	const immediate, sliding = true, true
	// The timeout is not put on ctx, so that the last try comes after it and runs to its end.
	deadline := time.Now().Add(timeout)
	// Until fails only when ctx ends, which is handled below.
	_ = wait.Backoff{Duration: interval}.DelayFunc().Until(ctx, immediate, sliding, func(context.Context) (bool, error) {
		err = try()
		return err == nil || IsPermanent(err) || !time.Now().Before(deadline), nil
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that waiting cannot fix.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err ends an Await.
func IsPermanent(err error) bool { return errors.As(err, &permanentError{}) || IsLost(err) }

// TryEach calls do for each item and joins the errors. It stops early only if the
// lab is lost, since each further request would wait for its timeout.
func TryEach[T any](items []T, do func(T) error) error {
	var errs []error
	for _, item := range items {
		err := do(item)
		if errs = append(errs, err); IsLost(err) {
			break
		}
	}
	return errors.Join(errs...)
}
