package truncate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEndSplitsNoCharacter(t *testing.T) {
	assert.Equal(t, "aé", End("aé", 3, "..."))
	assert.Equal(t, "a...", End("aé", 2, "..."))
	assert.Equal(t, "ab", End("a\xffb", 3, "..."))
}

func TestMiddleKeepsBothEnds(t *testing.T) {
	assert.Equal(t, "ééééé", Middle("ééééé", 5))
	assert.Equal(t, "aé…éz", Middle("aééééz", 5))
	assert.Equal(t, "aé…z", Middle("aééééz", 4))
}
