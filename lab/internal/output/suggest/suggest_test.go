package suggest

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHint(t *testing.T) {
	valid := []string{"hold", "host", "wait", "memoryMiB"}
	for word, want := range map[string]string{
		"hots":      `did you mean "host"?`,
		"wiat":      `did you mean "wait"?`,
		"WAIT":      `did you mean "wait"?`,
		"hld":       `did you mean "hold"?`,
		"memory":    `did you mean "memoryMiB"?`,
		"waitUntil": `did you mean "wait"?`,
		"sleep":     "use one of: hold, host, wait, memoryMiB",
		"":          "use one of: hold, host, wait, memoryMiB",
	} {
		assert.Equal(t, want, Hint(word, valid), word)
	}
}

func TestNearestAlsoNamesAFarWord(t *testing.T) {
	nearest, near := Nearest("washed", []string{"provision", "wait"})
	assert.Equal(t, "wait", nearest)
	assert.False(t, near)

	nearest, near = Nearest("x", nil)
	assert.Empty(t, nearest)
	assert.False(t, near)
}

func TestAListGivesOnlyLongRunsByTheirEnds(t *testing.T) {
	words := []string{"host-0", "host-1", "host-2"}
	for i := range 12 {
		words = append(words, "sim-"+strconv.Itoa(i))
	}
	assert.Equal(t, "host-0, host-1, host-2, sim-0 to sim-11, sim-13, other", List(append(words, "sim-13", "other")))
}
