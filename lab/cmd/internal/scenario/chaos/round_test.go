package chaos

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

func TestARoundShowsItsCountsAndOnlyTheStepsOfTheWholeLab(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown, want, notes []string
		round := &Round{
			Plan: New(1, 0, fleet(5, true)), Began: time.Now(), Deadline: time.Now().Add(10 * time.Minute),
			Show: func(event progress.Event) {
				if event.Kind == progress.Note {
					notes = append(notes, event.Text)
				} else {
					shown = append(shown, event.Text)
				}
			},
		}
		wholeLab := regexp.MustCompile(`^(manager: |(fault|heal): {kind: [a-z-]+}$)`)
		for s, err := range round.Steps {
			require.NoError(t, err)
			round.Filter(progress.Event{Kind: progress.Started, Text: s.Text})
			if wholeLab.MatchString(s.Text) {
				want = append(want, s.Text)
			}
			<-time.After(time.Second)
		}
		require.NotEmpty(t, want)
		assert.Equal(t, want, shown)

		count := func(prefix string) int { return strings.Count(string(round.File()), "  - "+prefix) }
		assert.Contains(t, notes[0], "After 15s: steps 15,")
		assert.Contains(t, notes[len(notes)-1],
			fmt.Sprintf("steps %d, claims %d, releases %d, faults %d. It has settled.", count(""), count("provision"), count("release"), count("fault")))
	})
}
