package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAHungProbeTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := probe("disks", func() int { <-t.Context().Done(); return 1 })
		assert.EqualError(t, err, "cannot probe the disks: no answer within 1m0s")
	})
}

func TestAPanicInAPollingLoopIsReportedWhereItBegan(t *testing.T) {
	err := catchPanic(func() error {
		return Agent{}.await(t.Context(), func(time.Duration) (string, error) { panic("oops") })
	})
	assert.ErrorContains(t, err, "the inspector crashed at recover_test.go:")
}
