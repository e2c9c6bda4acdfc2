package lifecycle

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLastRunsSteps(t *testing.T) {
	const provisioned = "Claimed InspectionStarted DeploymentStarted Provisioned"
	erase := func(erasing bool) event { return func(in *Input) { in.Job.Erasing = erasing } }
	for name, tc := range map[string]struct {
		events []event
		want   string
	}{
		"a free host's outage is no run": {[]event{up, down, up}, ""},
		"a whole run":                    {ways[ready], provisioned},
		"it outlasts a release":          {slices.Concat(ways[ready], []event{release, down, up}), provisioned + " Released"},
		"the next claim begins another":  {slices.Concat(ways[ready], []event{release, claim}), "Claimed"},
		"so does a claim in an outage":   {slices.Concat(ways[ready], []event{release, down, claim, up}), "BMCConnected"},
		"so does an erase":               {slices.Concat(ways[ready], []event{together(release, erase(true)), erase(false)}), "CleaningStarted CleaningFinished"},
		"a long one keeps its ends": {
			[]event{up, claim, down, up, down, up, down, up, down, up, inspect, timeout},
			"Claimed BMCConnected BMCFailed BMCConnected BMCFailed BMCConnected InspectionStarted InspectionTimedOut",
		},
	} {
		var reasons []string
		for _, step := range after(t, tc.events...).LastRun {
			reasons = append(reasons, step.Reason)
			assert.NotZero(t, step.Time, name)
		}
		assert.Equal(t, tc.want, strings.Join(reasons, " "), name)
	}
}
