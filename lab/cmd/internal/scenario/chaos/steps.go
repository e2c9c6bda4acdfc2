package chaos

import (
	"fmt"
	"math/rand/v2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// waitTimeout bounds each wait. It covers a release behind a dead BMC, and a
// cluster that is recovering from the loss of its API server.
const waitTimeout = "5m"

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// The gaps between a sequence's steps, counted in steps. A lab runs a few each second,
// and a wait blocks every sequence, so a wait should come once the provider has had
// enough time. muchLater is for one that may depend on its next retry of a BMC.
func (s *sequence) soon() int      { return s.random.IntN(6) }
func (s *sequence) later() int     { return 40 + s.random.IntN(80) }
func (s *sequence) muchLater() int { return 300 + s.random.IntN(200) }

func (s *sequence) add(after int, format string, args ...any) {
	s.steps = append(s.steps, plannedStep{after, fmt.Sprintf(format, args...)})
}

func (s *sequence) wait(after int, facts string, args ...any) {
	s.add(after, "wait: {"+facts+", within: "+waitTimeout+"}", args...)
}

// newMachine names the host's next machine. A host has only two names, so that a
// machine often reuses the name of a deleted one.
func (s *sequence) newMachine() string {
	name := "chaos-" + s.name + "-a"
	if s.machine == name {
		name = "chaos-" + s.name + "-b"
	}
	s.machine = name
	return name
}

func (s *sequence) provision(after int, machine string) {
	s.add(after, "provision: {machine: %s, host: %s}", machine, s.name)
}

// claimOnly leaves a new machine holding the host, with no bootstrap data to boot it.
func (s *sequence) claimOnly() {
	s.add(s.soon(), "provision: {machine: %s, host: %s, bootstrap: false}", s.newMachine(), s.name)
	s.wait(s.later(), "host: %s, state: InUse", s.name)
}

func (s *sequence) release(after int, machine string) {
	s.add(after, "release: {machine: %s}", machine)
}

func (s *sequence) fault(after int, kind string) {
	s.add(after, "fault: {kind: %s, host: %s}", kind, s.name)
}

func (s *sequence) heal(after int, kind string) {
	s.add(after, "heal: {kind: %s, host: %s}", kind, s.name)
}

func (s *sequence) setBootMethod(method infrav1.BootMethod) {
	s.add(s.soon(), "bootMethod: {host: %s, method: %s}", s.name, method)
}

func (s *sequence) resume(after int) { s.add(after, "resume: {host: %s}", s.name) }

func (s *sequence) holdMidDeploy() {
	s.add(s.soon(), "hold: {host: %s, percent: %d}", s.name, 1+s.random.IntN(99))
	s.provision(s.soon(), s.newMachine())
	s.wait(s.later(), "host: %s, state: Deploying, held: true", s.name)
}

func (s *sequence) awaitRunning(after int) {
	s.wait(after, "host: %s, state: Ready, os: %s, medium: false", s.name, s.machine)
	s.wait(s.soon(), "machine: %s, phase: Provisioned", s.machine)
}

// awaitFree follows the release of the host's machine.
func (s *sequence) awaitFree(after int) {
	s.wait(after, "machine: %s, gone: true", s.machine)
	s.machine = ""
	s.wait(s.soon(), "host: %s, state: Available", s.name)
}

func (s *sequence) awaitBMC(after int, status string) {
	s.wait(after, "host: %s, condition: RedfishConnectionReady, status: %s", s.name, status)
}

func (s *sequence) awaitSettled(after int) {
	s.awaitBMC(after, "True")
	s.wait(0, "host: %s, condition: ServerIdentified, status: True", s.name)
	if s.machine == "" {
		s.wait(0, "host: %s, state: Available, condition: HostAvailable, status: True, medium: false", s.name)
	} else {
		s.awaitRunning(0)
	}
}
