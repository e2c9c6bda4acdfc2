package chaos

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// The stories of operators' mistakes. Those of a pair need a neighbour.
var (
	mistakesWithFreeHost = []func(*story){(*story).twinMidDeploy, (*story).hostDeletedMidDeploy, (*story).dataDisk}
	mistakesWithLiveHost = []func(*story){(*story).twinOfLiveHost, (*story).hostReplaced, (*story).hostRestored}
	mistakesWithFreePair = []func(*story){(*story).misledBeforeBoot, (*story).misledBeforeBoot, (*story).misledMidDeploy}
	mistakesWithLivePair = []func(*story){(*story).misledAtRelease}
)

// mislead makes the host's address lead to its neighbour's BMC, in one of three ways.
// It returns the beats that put that right, and that show the neighbour unharmed.
func (s *story) mislead() (undo func(after int)) {
	neighbour := &story{host: s.neighbour, random: s.random}
	kind, bothEdited := fault.WrongAddress, false
	switch s.random.IntN(3) {
	case 0:
		kind = fault.BMCSwapped
	case 1:
		bothEdited = true
	}
	s.add(s.soon(), "fault: {kind: %s, host: %s, with: %s}", kind, s.name, neighbour.name)
	if bothEdited {
		s.add(s.soon(), "fault: {kind: %s, host: %s, with: %s}", kind, neighbour.name, s.name)
	}
	return func(after int) {
		if s.heal(after, kind); bothEdited {
			neighbour.heal(s.soon(), kind)
		}
		neighbour.settled(s.later())
		s.beats = append(s.beats, neighbour.beats...)
	}
}

func (s *story) misledBeforeBoot() {
	machine := s.newMachine()
	s.add(s.soon(), "provision: {machine: %s, host: %s, bootstrap: false}", machine, s.name)
	s.wait(s.later(), "host: %s, state: InUse", s.name)
	undo := s.mislead()
	s.provision(s.soon(), machine)
	s.wait(s.later(), "machine: %s, condition: InfrastructureReady, reason: IdentityMismatch", machine)
	undo(s.soon())
	s.awaitRunning(s.later())
}

func (s *story) misledMidDeploy() {
	s.holdMidDeploy()
	undo := s.mislead()
	s.resume(s.soon())
	undo(s.later())
	s.awaitRunning(s.later())
}

// misledAtRelease ends with the power-off sent either by the release, or after it as a debt.
func (s *story) misledAtRelease() {
	machine := s.machine
	undo := s.mislead()
	s.release(s.soon(), machine, false)
	s.wait(s.later(), "host: %s, condition: ServerIdentified, reason: IdentityMismatch, power: On", s.name)
	undo(s.later())
	s.awaitFree(s.later(), machine)
	s.awaitOff()
}

// coveted has a second machine wait for the server, which only its twin could give it.
func (s *story) coveted() {
	holder := s.machine
	rival := s.newMachine()
	s.machine = holder
	s.fault(s.soon(), fault.HostTwin)
	s.provision(s.random.IntN(40), rival)
	s.wait(s.later(), "machine: %s, condition: PhysicalHostAssociated, status: False, message: DuplicateHost", rival)
	s.release(s.soon(), rival, false)
	s.wait(s.later(), "machine: %s, gone: true", rival)
	s.heal(s.soon(), fault.HostTwin)
}

func (s *story) twinOfLiveHost() {
	s.coveted()
	s.awaitRunning(s.soon())
}

func (s *story) twinMidDeploy() {
	s.holdMidDeploy()
	s.coveted()
	s.resume(s.soon())
	s.awaitRunning(s.later())
}

func (s *story) hostDeletedMidDeploy() {
	s.holdMidDeploy()
	machine := s.machine
	s.fault(s.soon(), fault.HostDeleted)
	s.wait(s.later(), "machine: %s, phase: Failed, condition: InfrastructureReady, reason: PhysicalHostNotFound", machine)
	// Nothing else would stop the server, and while it runs nobody may claim it.
	s.fault(s.soon(), fault.PowerCut)
	s.resume(s.soon())
	s.heal(s.soon(), fault.HostDeleted)
	s.release(s.soon(), machine, false)
	s.awaitFree(s.later(), machine)
}

// hostReplaced is kubectl replace --force of a live host, and then of its machine. The
// node outlives both, until an operator gives it up.
func (s *story) hostReplaced() {
	last := s.machine
	s.fault(s.soon(), fault.HostDeleted)
	s.heal(s.soon(), fault.HostDeleted)
	s.provision(s.soon(), s.newMachine())
	s.wait(s.later(), "machine: %s, condition: PhysicalHostAssociated, status: False, message: %s", s.machine, last)
	s.release(s.soon(), last, false)
	s.wait(s.later(), "machine: %s, condition: PhysicalHostAssociated, status: False, message: allow-power-off", s.machine)
	s.add(0, "expect: {host: %s, os: %s}", s.name, last)
	s.add(s.soon(), `apply: {manifest: {apiVersion: %s, kind: PhysicalHost, metadata: {name: %s, annotations: {%s: "true"}}}}`,
		infrav1.GroupVersion, s.name, infrav1.AllowPowerOffAnnotation)
	s.awaitRunning(s.later())
	s.wait(s.soon(), "machine: %s, gone: true", last)
}

func (s *story) hostRestored() {
	s.fault(s.soon(), fault.HostRestored)
	s.awaitRunning(s.later())
}

// dataDisk is a server that is registered with somebody's data still in it.
func (s *story) dataDisk() {
	s.fault(s.soon(), fault.DataDisk)
	s.plainRun()
	s.heal(s.soon(), fault.DataDisk)
}
