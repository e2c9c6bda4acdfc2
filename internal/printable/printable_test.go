package printable

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatCanBeSeenIsLeft(t *testing.T) {
	const text = "\x1b[1;31mré\x1b[0m\td\r\n\x1b]0;title\a\u202e\xff"
	assert.Equal(t, "ré\td\n"+`\x1b]0;title\a\u202e`+"\ufffd", Text(text))
	assert.Equal(t, "ré\td "+`\x1b]0;title\a\u202e`+"\ufffd", Line(text))
}
