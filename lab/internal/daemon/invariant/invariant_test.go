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

// testCase is what a checker is told, and the one violation that it must report, if any.
type testCase struct {
	steps []step
	want  string
}

func silent(steps ...step) testCase             { return testCase{steps: steps} }
func fires(want string, steps ...step) testCase { return testCase{steps, want} }

func all(steps ...step) step {
	return func(c *Checker) {
		for _, step := range steps {
			step(c)
		}
	}
}

// violationsIn returns the violations in some steps, late ones included.
func violationsIn(t *testing.T, steps ...step) (violations []journal.Event) {
	synctest.Test(t, func(*testing.T) {
		c := New(rack{}, func(event journal.Event) { violations = append(violations, event) })
		all(steps...)(c)
		<-time.After(2 * machineLag)
		synctest.Wait()
	})
	return violations
}

// runCases checks cases whose violations are of one invariant, on one host.
func runCases(t *testing.T, invariant, host string, cases map[string]testCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			var want []journal.Event
			if test.want != "" {
				want = append(want, journal.Event{Kind: journal.Violation, Host: host, Value: invariant, Text: invariant + ": " + test.want})
			}
			assert.Equal(t, want, violationsIn(t, test.steps...))
		})
	}
}
