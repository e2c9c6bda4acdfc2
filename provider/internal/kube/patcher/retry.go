package patcher

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Retry repeats an attempt that lost to another writer, for about a second in
// all. client-go's RetryOnConflict will not do: it returns nil for an attempt
// that ran into its deadline, so a write that never happened would be confirmed.
func Retry(attempt func() error) error {
	const attempts = 10
	for n, pause := 1, 2*time.Millisecond; ; n, pause = n+1, 2*pause {
		if err := attempt(); !apierrors.IsConflict(err) || n == attempts {
			return err
		}
		time.Sleep(wait.Jitter(pause, 0.5))
	}
}
