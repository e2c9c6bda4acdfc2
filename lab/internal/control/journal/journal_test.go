package journal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReaderGoesOnWhereItLeftOff(t *testing.T) {
	var j Journal
	assert.Empty(t, j.After(0, 10))
	for _, text := range []string{"a", "b", "c"} {
		j.Add(Event{Text: text})
	}
	first := j.After(0, 2)
	require.Len(t, first, 2)
	assert.False(t, first[0].Time.IsZero())
	rest := j.After(first[1].Seq, 2)
	require.Len(t, rest, 1)
	assert.Equal(t, "abc", first[0].Text+first[1].Text+rest[0].Text)
	assert.Empty(t, j.After(rest[0].Seq, 2))
	assert.Empty(t, j.After(99, 2))
}

func TestTheOldestEventsGo(t *testing.T) {
	var j Journal
	for range 2*kept + 1 {
		j.Add(Event{})
	}
	all := j.After(0, 3*kept)
	require.Len(t, all, kept+1)
	assert.EqualValues(t, kept+1, all[0].Seq)
	assert.EqualValues(t, 2*kept+1, j.After(2*kept, 1)[0].Seq)
}
