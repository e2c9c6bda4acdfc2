package semaphore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullKeyBlocksOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sem := PerKey[string]{Limit: 1}
		acquire := func(key string) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return sem.Acquire(ctx, key)
		}
		release, err := acquire("a")
		require.NoError(t, err)
		_, err = acquire("a")
		require.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Second, release)
		for _, key := range []string{"b", "a"} {
			release, err := acquire(key)
			require.NoError(t, err)
			release()
		}
		synctest.Wait()
		assert.Empty(t, sem.entries)
	})
}
