package patcher

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Retry repeats an attempt that lost to another writer, for about a second in
// all. client-go's RetryOnConflict is not used because it returns nil for an attempt
// that ran into its deadline, so a write that never happened would be confirmed.
func Retry(attempt func() error) (err error) {
	_ = wait.ExponentialBackoff(wait.Backoff{Steps: 10, Duration: 2 * time.Millisecond, Factor: 2, Jitter: 0.5}, func() (bool, error) {
		err = attempt()
		return !apierrors.IsConflict(err), nil
	})
	return err
}
