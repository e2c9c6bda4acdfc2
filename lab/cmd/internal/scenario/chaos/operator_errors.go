package chaos

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// The sequences of operators' errors. Those on a pair need a neighbour.
var (
	errorsOnFreeHost = []func(*sequence){(*sequence).twinMidDeploy, (*sequence).hostDeletedMidDeploy, (*sequence).dataDisk}
	errorsOnLiveHost = []func(*sequence){(*sequence).twinOfLiveHost, (*sequence).hostReplaced, (*sequence).hostRestored}
	errorsOnFreePair = []func(*sequence){(*sequence).wrongBMCBeforeBoot, (*sequence).wrongBMCBeforeBoot, (*sequence).wrongBMCMidDeploy}
	errorsOnLivePair = []func(*sequence){(*sequence).wrongBMCAtRelease}
)

// misdirect makes the host's address lead to its neighbour's BMC, in one of three ways.
// It returns a function that adds the steps to fix that and to check the neighbour.
func (s *sequence) misdirect() (undo func(after int)) {
	neighbour := &sequence{host: s.neighbour, random: s.random}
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
		neighbour.awaitSettled(s.later())
		s.steps = append(s.steps, neighbour.steps...)
	}
}

func (s *sequence) wrongBMCBeforeBoot() {
	s.claimOnly()
	undo := s.misdirect()
	s.provision(s.soon(), s.machine)
	s.wait(s.later(), "machine: %s, condition: InfrastructureReady, reason: IdentityMismatch", s.machine)
	undo(s.soon())
	s.awaitRunning(s.later())
}

func (s *sequence) wrongBMCMidDeploy() {
	s.holdMidDeploy()
	undo := s.misdirect()
	s.resume(s.soon())
	undo(s.later())
	s.awaitRunning(s.later())
}

// wrongBMCAtRelease ends with the power-off sent either by the release, or later, once the address is fixed.
func (s *sequence) wrongBMCAtRelease() {
	undo := s.misdirect()
	s.release(s.soon(), s.machine)
	s.wait(s.later(), "host: %s, condition: ServerIdentified, reason: IdentityMismatch, power: On", s.name)
	undo(s.later())
	s.awaitFree(s.later())
	s.awaitErased(0)
}

// claimThroughTwin has a second machine wait for the server, which only its twin could give it.
func (s *sequence) claimThroughTwin() {
	holder := s.machine
	second := s.newMachine()
	s.machine = holder
	s.fault(s.soon(), fault.HostTwin)
	s.provision(s.random.IntN(40), second)
	s.wait(s.later(), "machine: %s, condition: PhysicalHostAssociated, status: False, message: DuplicateHost", second)
	s.release(s.soon(), second)
	s.wait(s.later(), "machine: %s, gone: true", second)
	s.heal(s.soon(), fault.HostTwin)
}

func (s *sequence) twinOfLiveHost() {
	s.claimThroughTwin()
	s.awaitRunning(s.soon())
}

func (s *sequence) twinMidDeploy() {
	s.holdMidDeploy()
	s.claimThroughTwin()
	s.resume(s.soon())
	s.awaitRunning(s.later())
}

func (s *sequence) hostDeletedMidDeploy() {
	// A host that is deleted sends its BMC nothing, so a medium would stay.
	s.setBootMethod(infrav1.BootMethodPXE)
	s.holdMidDeploy()
	s.fault(s.soon(), fault.HostDeleted)
	s.wait(s.later(), "machine: %s, phase: Failed, condition: InfrastructureReady, reason: PhysicalHostNotFound", s.machine)
	// Nothing else would stop the server, and while it runs nobody may claim it.
	s.fault(s.soon(), fault.PowerCut)
	s.resume(s.soon())
	s.heal(s.soon(), fault.HostDeleted)
	s.release(s.soon(), s.machine)
	s.awaitFree(s.later())
}

// hostReplaced is kubectl replace --force of a live host, and then of its machine. The
// node outlives both, until an operator gives it up.
func (s *sequence) hostReplaced() {
	last := s.machine
	s.fault(s.soon(), fault.HostDeleted)
	s.heal(s.soon(), fault.HostDeleted)
	s.provision(s.soon(), s.newMachine())
	s.wait(s.later(), "machine: %s, condition: PhysicalHostAssociated, status: False, message: %s", s.machine, last)
	s.release(s.soon(), last)
	s.wait(s.later(), "machine: %s, condition: PhysicalHostAssociated, status: False, message: allow-power-off", s.machine)
	s.add(0, "expect: {host: %s, os: %s}", s.name, last)
	s.add(s.soon(), `apply: {manifest: {apiVersion: %s, kind: PhysicalHost, metadata: {name: %s, annotations: {%s: "true"}}}}`,
		infrav1.GroupVersion, s.name, infrav1.AllowPowerOffAnnotation)
	s.awaitRunning(s.later())
	s.wait(s.soon(), "machine: %s, gone: true", last)
}

func (s *sequence) hostRestored() {
	s.fault(s.soon(), fault.HostRestored)
	s.awaitRunning(s.later())
}

// dataDisk is a server that is registered with somebody's data still in it.
func (s *sequence) dataDisk() {
	s.fault(s.soon(), fault.DataDisk)
	s.plainRun()
	s.heal(s.soon(), fault.DataDisk)
}
