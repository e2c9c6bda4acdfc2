package chaos

import (
	"fmt"
	"math/rand/v2"
)

// patience bounds each wait. It covers a release behind a dead BMC, and a
// cluster that is recovering from the loss of its API server.
const patience = "5m"

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// The distances between beats. A lab takes a few steps a second, and a wait holds up
// every story. So a wait comes when the provider has had the time: muchLater is for
// one that may depend on its next try at a BMC.
func (s *story) soon() int      { return s.random.IntN(6) }
func (s *story) later() int     { return 40 + s.random.IntN(80) }
func (s *story) muchLater() int { return 300 + s.random.IntN(200) }

func (s *story) add(after int, format string, args ...any) {
	s.beats = append(s.beats, beat{after, fmt.Sprintf(format, args...)})
}

func (s *story) wait(after int, facts string, args ...any) {
	s.add(after, "wait: {"+facts+", within: "+patience+"}", args...)
}

// newMachine makes a name the host's machine. A host has only two, so that a machine
// often has the name of one that is gone.
func (s *story) newMachine() string {
	name := "chaos-" + s.name + "-a"
	if s.machine == name {
		name = "chaos-" + s.name + "-b"
	}
	s.machine = name
	return name
}

func (s *story) provision(after int, machine string) {
	s.add(after, "provision: {machine: %s, host: %s}", machine, s.name)
}

func (s *story) release(after int, machine string, force bool) {
	if force {
		s.add(after, "release: {machine: %s, force: true}", machine)
	} else {
		s.add(after, "release: {machine: %s}", machine)
	}
	if s.machine == machine {
		s.machine = ""
	}
}

func (s *story) fault(after int, kind string) {
	s.add(after, "fault: {kind: %s, host: %s}", kind, s.name)
}

func (s *story) heal(after int, kind string) {
	s.add(after, "heal: {kind: %s, host: %s}", kind, s.name)
}

func (s *story) resume(after int) { s.add(after, "resume: {host: %s}", s.name) }

func (s *story) holdMidDeploy() {
	s.add(s.soon(), "hold: {host: %s, percent: %d}", s.name, 1+s.random.IntN(99))
	s.provision(s.soon(), s.newMachine())
	s.wait(s.later(), "host: %s, state: Deploying, held: true", s.name)
}

func (s *story) awaitRunning(after int) {
	s.wait(after, "host: %s, state: Ready, os: %s", s.name, s.machine)
	s.wait(s.soon(), "machine: %s, phase: Provisioned", s.machine)
}

func (s *story) awaitFree(after int, machine string) {
	s.wait(after, "machine: %s, gone: true", machine)
	s.wait(s.soon(), "host: %s, state: Available", s.name)
}

// awaitOff allows for a power-off that the release has left owed.
func (s *story) awaitOff() { s.wait(s.soon(), "host: %s, power: Off", s.name) }

func (s *story) awaitBMC(after int, status string) {
	s.wait(after, "host: %s, condition: RedfishConnectionReady, status: %s", s.name, status)
}

func (s *story) settled(after int) {
	s.awaitBMC(after, "True")
	s.wait(0, "host: %s, condition: ServerIdentified, status: True", s.name)
	if s.machine == "" {
		s.wait(0, "host: %s, state: Available, condition: HostAvailable, status: True", s.name)
	} else {
		s.awaitRunning(0)
	}
}
