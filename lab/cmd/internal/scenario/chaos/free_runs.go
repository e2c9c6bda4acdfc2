package chaos

import (
	"slices"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// These sequences are about the runs that a host makes with no machine.

func (s *sequence) inspectOnRequest() {
	s.add(s.soon(), "checksum: {host: %s}", s.name)
	s.add(s.soon(), "inspect: {host: %s}", s.name)
	s.wait(s.muchLater(), "host: %s, state: Available, power: Off, condition: HostInspected, status: True", s.name)
	s.add(0, "expect: {host: %s, disk: unchanged}", s.name)
}

// eraseOnRequest takes all disks, since a host that was registered anew knows of no OS disk.
func (s *sequence) eraseOnRequest() {
	s.add(s.soon(), "cleaning: {host: %s, mode: %s}", s.name, infrav1.CleaningFull)
	s.add(s.soon(), "erase: {host: %s}", s.name)
	s.awaitErased(s.muchLater())
	s.add(s.soon(), "cleaning: {host: %s, mode: %s}", s.name, infrav1.CleaningOSDisk)
}

func (s *sequence) requestsOnLiveHost() {
	s.add(s.soon(), "checksum: {host: %s}", s.name)
	s.add(s.soon(), "erase: {host: %s}", s.name)
	s.add(s.soon(), "inspect: {host: %s}", s.name)
	s.wait(s.later(), "host: %s, state: Ready, os: %s, disk: unchanged", s.name, s.machine)
}

func (s *sequence) faultMidErase() {
	kind := pick(s.random, slices.Concat(bmcFaults, []string{fault.LinkDown, fault.PowerCut, fault.PowerCut, fault.PowerCut}))
	s.fault(s.soon(), fault.EraseStall)
	s.release(s.soon(), s.machine)
	s.wait(s.later(), "host: %s, state: Cleaning, eraseStalled: true", s.name)
	s.fault(s.soon(), kind)
	s.heal(s.soon(), fault.EraseStall)
	if kind != fault.PowerCut {
		s.heal(s.later(), kind)
	}
	s.awaitFree(s.muchLater())
	s.awaitErased(0)
}

func (s *sequence) awaitErased(after int) {
	s.wait(after, "host: %s, state: Available, condition: HostCleaned, status: True", s.name)
	s.add(0, "expect: {host: %s, power: Off, disk: blank}", s.name)
}
