package report

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJUnit(t *testing.T) {
	junit, _ := written(t, runOf(
		Scenario{Name: "a", Source: "a.yaml", Outcome: Passed, Took: seconds(1.5)},
		Scenario{Name: "b", Outcome: Failed, Failure: "too late\nstate: Error", Took: seconds(60), Steps: []Step{
			{Line: 4, Text: "wait", Outcome: Failed, Took: seconds(59)},
			{Line: 5, Text: "heal", Outcome: Skipped},
			{Text: "clean up", Outcome: Passed, Took: seconds(0.25)},
		}},
		Scenario{Name: "c", Outcome: Interrupted},
		Scenario{Name: "d", Outcome: Skipped, Failure: "needs two clusters"},
		Scenario{Name: "e", Outcome: Skipped},
	))
	totals := `name="b7lab" tests="5" failures="1" errors="1" skipped="2" time="200.000" timestamp="2026-03-04T10:00:00Z"`
	assert.Equal(t, xml.Header+`<testsuites `+totals+`>
  <testsuite `+totals+`>
    <properties>
      <property name="lab" value="default"></property>
      <property name="accelerator" value="KVM"></property>
    </properties>
    <testcase name="a" classname="b7lab" file="a.yaml" time="1.500"></testcase>
    <testcase name="b" classname="b7lab" time="60.000">
      <failure message="too late">too late
state: Error</failure>
      <system-out>failed        59.0 s  line 4: wait
skipped               line 5: heal
passed        250 ms  clean up
</system-out>
    </testcase>
    <testcase name="c" classname="b7lab" time="0.000">
      <error message="interrupted"></error>
    </testcase>
    <testcase name="d" classname="b7lab" time="0.000">
      <skipped message="needs two clusters">needs two clusters</skipped>
    </testcase>
    <testcase name="e" classname="b7lab" time="0.000">
      <skipped message="skipped"></skipped>
    </testcase>
  </testsuite>
</testsuites>
`, junit)
}

func TestJUnitStaysValidWhateverAGuestPrints(t *testing.T) {
	junit, _ := written(t, runOf(Scenario{Outcome: Failed, Failure: "]]></failure>\x1b[31m\x00\xff\uffff\r\nend"}))
	var parsed struct {
		Failure string `xml:"testsuite>testcase>failure"`
	}
	require.NoError(t, xml.Unmarshal([]byte(junit), &parsed))
	assert.Equal(t, "]]></failure>\\x00\ufffd\\uffff\nend", parsed.Failure)
}
