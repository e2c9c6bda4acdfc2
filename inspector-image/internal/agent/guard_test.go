package agent

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestAHungProbeIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := probe("disks", func() int { <-t.Context().Done(); return 1 })
		assert.EqualError(t, err, "cannot probe the disks: no answer within 1m0s")
	})
}
