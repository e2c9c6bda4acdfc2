package ramdisk

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASlowDriverIsAwaitedAndAStuckOneTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var awaited []string
		loader := timeoutLoader{
			onWait: func(name string) { awaited = append(awaited, name) },
			insert: func(path string) error {
				switch path {
				case "/modules/slow.ko":
					time.Sleep(12 * time.Second)
				case "/modules/stuck.ko":
					<-t.Context().Done()
				case "/modules/broken.ko":
					return errors.New("no such device")
				}
				return nil
			},
		}
		assert.NoError(t, loader.load("/modules/slow.ko"))
		assert.Equal(t, []string{"slow", "slow"}, awaited)
		assert.EqualError(t, loader.load("/modules/broken.ko"), "no such device")
		assert.EqualError(t, loader.load("/modules/stuck.ko"), "it is not ready after 2m0s")
		assert.EqualError(t, loader.load("/modules/stuck.ko"), "it is not ready after 5s", "the long wait happens only once")
		assert.NoError(t, loader.load("/modules/quick.ko"))
	})
}
