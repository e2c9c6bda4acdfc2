package ramdisk

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOrdinaryProcessGetsNoSystem(t *testing.T) {
	system, err := Start()
	assert.ErrorIs(t, err, ErrNotInit)
	assert.Nil(t, system)
}

func TestOnlyAPressOfThePowerKeyCounts(t *testing.T) {
	event := func(kind, code, value byte) []byte {
		return append(make([]byte, 16), kind, 0, code, 0, value, 0, 0, 0)
	}
	others := slices.Concat(event(0, 116, 1), event(1, 142, 1), event(1, 116, 0))
	assert.False(t, awaitPress(bytes.NewReader(others)))
	assert.True(t, awaitPress(bytes.NewReader(slices.Concat(others, event(1, 116, 1)))))
}
