//go:build e2e

package chaos_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// testCase is a scenario in junit.xml.
type testCase struct {
	Name    string  `xml:"name,attr"`
	Failure *string `xml:"failure"`
	Error   *string `xml:"error"`
	Skipped *string `xml:"skipped"`
}

func readCase(t *testing.T, dir, name string) testCase {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "junit.xml"))
	require.NoError(t, err)
	var junit struct {
		Cases []testCase `xml:"testsuite>testcase"`
	}
	require.NoError(t, xml.Unmarshal(text, &junit))
	for _, c := range junit.Cases {
		if c.Name == name {
			return c
		}
	}
	require.FailNow(t, "the report lacks "+name)
	return testCase{}
}

func TestScenarios(t *testing.T) {
	suite.Watch(t)
	runBuiltIn(t, suite.Checkout("_artifacts"), func(name string) string { return placed(t, name) }, "--parallel", "10")
}

// runBuiltIn has a subtest for each built-in scenario, for which argument says what to
// run. Those that RUN picks share one b7lab run, in which they overlap.
func runBuiltIn(t *testing.T, dir string, argument func(name string) string, flags ...string) {
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "junit.xml")))
	args := append([]string{"run", "--reports", dir}, flags...)
	run := sync.OnceFunc(func() {
		cmd := suite.Command(t, args...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
		assert.NoError(t, cmd.Run())
		assertTidy(t)
	})
	list, err := suite.Command(t, "run", "--list").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(list)) {
		name := strings.Fields(line)[0]
		arg := argument(name)
		t.Run(name, func(t *testing.T) {
			args = append(args, arg)
			t.Parallel() // It goes on when every subtest has come this far.
			run()
			if c := readCase(t, dir, name); c.Failure != nil {
				assert.Fail(t, *c.Failure)
			} else {
				assert.Equal(t, testCase{Name: name}, c)
			}
		})
	}
}
