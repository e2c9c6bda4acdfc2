package invariant

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// step tells a checker one thing.
type step func(*Checker)

// story is what a checker is told, and the one violation that it must report, if any.
type story struct {
	steps []step
	want  string
}

func silent(steps ...step) story             { return story{steps: steps} }
func fires(want string, steps ...step) story { return story{steps, want} }

func all(steps ...step) step {
	return func(c *Checker) {
		for _, step := range steps {
			step(c)
		}
	}
}

// judge returns the violations in some steps, late ones included.
func judge(t *testing.T, steps ...step) (violations []journal.Event) {
	synctest.Test(t, func(*testing.T) {
		c := New(func(event journal.Event) { violations = append(violations, event) })
		all(steps...)(c)
		<-time.After(2 * machineLag)
		synctest.Wait()
	})
	return violations
}

// tell checks stories whose violations are of one invariant, on one host.
func tell(t *testing.T, invariant, host string, stories map[string]story) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			var want []journal.Event
			if story.want != "" {
				want = append(want, journal.Event{Kind: journal.Violation, Host: host, Value: invariant, Text: invariant + ": " + story.want})
			}
			assert.Equal(t, want, judge(t, story.steps...))
		})
	}
}
