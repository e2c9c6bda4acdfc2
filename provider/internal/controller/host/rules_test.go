package host_test

import (
	"slices"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// This file says what a host may do, as an operator was promised it. It is the
// yardstick for the lifecycle package, and so must use nothing of that.

// stage is a host's state, with the two kinds of Error told apart.
type stage string

const (
	brandNew   stage = "New"
	available  stage = "Available"
	inUse      stage = "InUse"
	inspecting stage = "Inspecting"
	deploying  stage = "Deploying"
	ready      stage = "Ready"
	bmcError   stage = "BMC error"
	runFailure stage = "run failure"
)

func stageOf(h *infrav1.PhysicalHost) stage {
	switch message := h.Status.ErrorMessage; {
	case h.Status.State == "":
		return brandNew
	case h.Status.State != "Error":
		return stage(h.Status.State)
	case message == "Inspection timed out", strings.HasPrefix(message, "inspector reported deploy failure: "):
		return runFailure
	}
	return bmcError
}

// facts are what can move a host. The signals are the genuine ones alone.
type facts struct {
	claimed bool
	// Neither holds for a BMC that was never probed.
	up, down bool
	// runsNode: the provider ID of the consumer names the host.
	runsNode bool
	// reported: the host has taken in a report under this claim.
	reported bool
	// overdue: the inspection has taken longer than its timeout.
	overdue     bool
	deployBegan bool

	request             string
	provisioned, failed bool
}

type rule struct {
	name string
	from []stage
	when func(facts) bool
	to   stage
}

var (
	lastsThroughFaults = []stage{inspecting, deploying, ready, runFailure}
	underClaim         = append([]stage{inUse}, lastsThroughFaults...)
)

// rules are all the changes of state that there are. What they leave out is
// promised too: no BMC fault ends a run, and only a release ends a run failure.
var rules = []rule{
	{"the BMC answers", []stage{brandNew, bmcError}, func(f facts) bool { return f.up && !f.claimed }, available},
	{"the BMC of a claimed host answers", []stage{brandNew, bmcError}, func(f facts) bool { return f.up && f.claimed }, inUse},
	{"the BMC fails", []stage{brandNew, available, inUse}, func(f facts) bool { return f.down }, bmcError},
	{"claim", []stage{available}, func(f facts) bool { return f.claimed }, inUse},
	{"inspect", []stage{inUse}, func(f facts) bool { return f.request == "inspect" }, inspecting},
	{"validation", []stage{inspecting}, func(f facts) bool { return f.request == "inspect-complete" && f.reported }, deploying},
	{"timeout", []stage{inspecting}, func(f facts) bool { return f.request == "timeout" && f.overdue }, runFailure},
	{"provisioned", []stage{deploying}, func(f facts) bool { return f.provisioned && !f.failed }, ready},
	{"provision failed", []stage{deploying}, func(f facts) bool { return f.failed }, runFailure},
	{"provisioned, after an older manager", []stage{bmcError}, func(f facts) bool { return f.deployBegan && f.provisioned && !f.failed }, ready},
	{"provision failed, after an older manager", []stage{bmcError}, func(f facts) bool { return f.deployBegan && f.failed }, runFailure},
	{"adoption", []stage{brandNew, inUse, bmcError}, func(f facts) bool { return f.runsNode }, ready},
	{"release", underClaim, func(f facts) bool { return !f.claimed }, available},
}

// applicable returns the rules that may move a host. One of them must.
func applicable(from stage, f facts) []rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !slices.Contains(r.from, from) || !r.when(f) })
}

func (r rule) starting(from stage) string {
	return r.name + ": " + string(from) + " -> " + string(r.to)
}

// awaitsOutcome reports whether a provisioned or provision-failed report has yet
// to take effect. One that came before the inspection report never does.
func awaitsOutcome(at stage, f facts) bool {
	return at == deploying || f.reported && (at == inUse || at == inspecting || at == bmcError)
}
