package gate

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGateHoldsBackOnlyItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := Gate[string]{Width: 1}
		enter := func(key string) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return gate.Enter(ctx, key)
		}
		leave, err := enter("a")
		require.NoError(t, err)
		_, err = enter("a")
		require.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Second, leave)
		for _, key := range []string{"b", "a"} {
			leave, err := enter(key)
			require.NoError(t, err)
			leave()
		}
		synctest.Wait()
		assert.Empty(t, gate.lanes)
	})
}
