package invariant

import (
	"testing"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

func asking(request string) *infrav1.PhysicalHost {
	host := hostIn(ready, "a")
	host.Spec.RedfishConnection.Address, host.Spec.Reboot = "host-1", &infrav1.Reboot{Request: request}
	return host
}

func asked(request string) step { return func(c *Checker) { c.Host(asking(request), false) } }

func resetWith(status int) step {
	return func(c *Checker) {
		c.Event(journal.Event{Time: time.Now(), Kind: journal.BMC, Host: "host-1", Value: "POST", Status: status, Text: "POST /ComputerSystem.Reset"})
	}
}

func TestARequestAllowsOneReset(t *testing.T) {
	const wasReset = "host-1 is provisioned for a, and its BMC was asked for a reset"
	live, accepted := all(lives("a", onHost), asked("")), resetWith(204)
	runCases(t, LeftAlone, "host-1", map[string]testCase{
		"one for each":             silent(live, asked("1"), accepted, asked("2"), accepted),
		"after a refusal":          silent(live, asked("1"), resetWith(412), accepted),
		"before the watch has it":  silent(live, rack{hosts: []*infrav1.PhysicalHost{asking("1")}}.set, accepted),
		"none":                     fires(wasReset, live, accepted),
		"two for one":              fires(wasReset, live, asked("1"), accepted, accepted),
		"two around a late watch":  fires(wasReset, live, rack{hosts: []*infrav1.PhysicalHost{asking("1")}}.set, accepted, asked("1"), accepted),
		"for one that has arrived": fires(wasReset, live, hostGone, asked("1"), accepted),
	})
	later := func(*Checker) { <-time.After(2 * inFlight) }
	runCases(t, ClaimedServerOnly, "host-1", map[string]testCase{
		"the override is cleared first": silent(live, later, asked("1"), later, sent("PATCH /Systems/1")),
		"and not afterwards": fires("the BMC of host-1 got a PATCH, and its machine a is provisioned and is not being deleted",
			live, asked("1"), accepted, later, sent("PATCH /Systems/1")),
	})
}
