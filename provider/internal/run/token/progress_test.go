package token_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// note stores progress at a time after the start, and returns how long after the start the token expires.
func (i issued) note(after time.Duration, progress wire.EraseProgress) time.Duration {
	require.NoError(i.t, i.store.NoteProgress(i.t.Context(), i.Credentials(), progress, i.start.Add(after)))
	return i.Credentials().Mirror().ExpiresAt.Sub(i.start)
}

func TestOnlyProgressPutsOffATokensExpiry(t *testing.T) {
	i := newIssued(t)
	assert.Equal(t, 70*time.Minute, i.note(10*time.Minute, wire.EraseProgress{Done: 1}))
	assert.Equal(t, 70*time.Minute, i.note(20*time.Minute, wire.EraseProgress{Done: 1}), "no further")
	assert.Equal(t, 90*time.Minute, i.note(30*time.Minute, wire.EraseProgress{Done: 2}))
	assert.Equal(t, 100*time.Minute, i.note(40*time.Minute, wire.EraseProgress{Finished: true}))
	assert.Equal(t, 100*time.Minute, i.note(50*time.Minute, wire.EraseProgress{Done: 3}), "after the end")

	assert.Nil(t, i.issueAfter(time.Hour).Progress(), "a new boot starts afresh")
}

func TestProgressCannotKeepATokenForEver(t *testing.T) {
	assert.Equal(t, time.Hour, newIssued(t).note(30*24*time.Hour, wire.EraseProgress{Done: 1}))
}

// An operator's own boot service leaves no record of the script that it served.
func TestAnEarlierRunsBootAddsNothingToATokensLife(t *testing.T) {
	const day = 24 * time.Hour
	i := newIssued(t)
	require.NoError(t, i.store.Consume(t.Context(), i.first, peer, nil, i.start))
	i.issueAfter(day)
	assert.Equal(t, day+61*time.Minute, i.note(day+time.Minute, wire.EraseProgress{Done: 1}))
}
