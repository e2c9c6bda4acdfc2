package chaos

import (
	"slices"

	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

var (
	// plainFaults fail the very next request to a BMC.
	plainFaults = []string{fault.BMCKill, fault.BMCErrors, fault.BMCPassword, fault.BMCCert, fault.BMCRedirect}
	bmcFaults   = append([]string{fault.BMCBlackhole, fault.BMCSlow}, plainFaults...)
)

const dhcpDown, dhcpUp = "fault: {kind: " + fault.DHCPDown + "}", "heal: {kind: " + fault.DHCPDown + "}"

// The stories that a free host and a provisioned one may have. One that is listed
// twice is twice as likely.
var (
	ofFreeHost = []func(*story){
		(*story).plainRun, (*story).plainRun, (*story).bmcFaultAtBoot, (*story).bmcDownBeforeBoot, (*story).faultMidDeploy, (*story).faultMidDeploy,
		(*story).abandoned, (*story).abandoned, (*story).rivals, (*story).corruptImage, (*story).powerCutMidDeploy, (*story).tooSmall,
		(*story).bmcOutage,
	}
	ofLiveHost = []func(*story){
		(*story).plainRelease, (*story).plainRelease, (*story).bmcFaultAtRelease, (*story).bmcFaultAtRelease, (*story).forcedRelease,
		(*story).handover, (*story).handover, (*story).strayNetboot, (*story).bmcOutage,
	}
)

// tell gives a story its beats.
func (p *Plan) tell(s *story) {
	plain, mistakes, ofPair := ofFreeHost, mistakesWithFreeHost, mistakesWithFreePair
	if s.machine != "" {
		plain, mistakes, ofPair = ofLiveHost, mistakesWithLiveHost, mistakesWithLivePair
	}
	// About one story in three is of a mistake.
	switch lot := s.random.IntN(6); {
	case s.machine == "" && p.now >= p.labFaultAt:
		s.labFaultMidDeploy(p.nextLabFault(), p.labFaults)
		p.labFaultAt = p.now + p.labFaultGap()
	case lot == 0 && len(p.idle) > 0:
		s.neighbour = p.take()
		pick(s.random, ofPair)(s)
	case lot <= 1:
		pick(s.random, mistakes)(s)
	default:
		pick(s.random, plain)(s)
	}
}

// labFaultGap is about two minutes of steps.
func (p *Plan) labFaultGap() int {
	if p.fleet.Simulated {
		return min(800, 40*len(p.hosts))
	}
	return 30
}

// nextLabFault gives each of them once before it repeats any.
func (p *Plan) nextLabFault() string {
	kinds := []string{fault.ManagerKill, fault.APIServerDown, fault.DHCPDown}
	if p.labFaults%len(kinds) == 0 {
		p.labFaultOrder = p.random.Perm(len(kinds))
	}
	p.labFaults++
	return kinds[p.labFaultOrder[(p.labFaults-1)%len(kinds)]]
}

func (s *story) plainRun() {
	s.provision(s.soon(), s.newMachine())
	s.awaitRunning(s.later())
}

// bmcFaultAtBoot lands wherever in the run the steps in between put it.
func (s *story) bmcFaultAtBoot() {
	kind := pick(s.random, bmcFaults)
	s.provision(s.soon(), s.newMachine())
	s.fault(s.soon(), kind)
	s.heal(s.later(), kind)
	s.awaitRunning(s.muchLater())
}

func (s *story) bmcDownBeforeBoot() {
	machine, kind := s.newMachine(), pick(s.random, plainFaults)
	s.add(s.soon(), "provision: {machine: %s, host: %s, bootstrap: false}", machine, s.name)
	s.wait(s.later(), "host: %s, state: InUse", s.name)
	s.fault(s.soon(), kind)
	s.provision(s.soon(), machine)
	s.awaitBMC(s.later(), "False")
	s.heal(s.soon(), kind)
	s.awaitRunning(s.muchLater())
}

func (s *story) faultMidDeploy() {
	kind := pick(s.random, slices.Concat(bmcFaults, []string{fault.LinkDown, fault.LinkDown, fault.ImageCut, fault.ImageCut}))
	s.holdMidDeploy()
	s.fault(s.soon(), kind)
	s.resume(s.soon())
	if kind != fault.LinkDown {
		s.wait(s.later(), "host: %s, state: Ready", s.name)
	}
	s.heal(s.later(), kind)
	s.awaitRunning(s.muchLater())
}

func (s *story) labFaultMidDeploy(kind string, number int) {
	s.holdMidDeploy()
	s.add(s.soon(), "fault: {kind: %s}", kind)
	switch kind {
	case fault.APIServerDown:
		// No other story could go on without it.
		s.resume(0)
		s.add(0, "heal: {kind: %s}", kind)
	case fault.DHCPDown:
		s.resume(s.soon())
		s.add(s.later(), "heal: {kind: %s}", kind)
	default:
		s.resume(s.soon())
	}
	s.awaitRunning(s.later())
	if kind == fault.ManagerKill {
		// Any new flag brings a rollout, in which a leader hands over in good order.
		s.add(s.later(), "manager: {bmcPollInterval: %ds}", 300+number)
	}
}

func (s *story) abandoned() {
	machine := s.newMachine()
	s.provision(s.soon(), machine)
	s.release(s.random.IntN(12), machine, false)
	s.awaitFree(s.later(), machine)
}

// rivals ends the same whichever of the two wins the host.
func (s *story) rivals() {
	first, second := s.newMachine(), s.newMachine()
	s.provision(s.soon(), first)
	s.provision(0, second)
	s.wait(s.later(), "host: %s, state: Ready", s.name)
	s.release(s.soon(), first, false)
	s.awaitRunning(s.later())
	s.wait(s.soon(), "machine: %s, gone: true", first)
}

func (s *story) corruptImage() {
	machine := s.newMachine()
	s.fault(s.soon(), fault.ImageCorrupt)
	s.provision(s.soon(), machine)
	s.wait(s.later(), "machine: %s, phase: Failed, condition: InfrastructureReady, reason: DeploymentFailed", machine)
	s.add(0, "expect: {host: %s, disk: unbootable}", s.name)
	s.heal(s.soon(), fault.ImageCorrupt)
	s.release(s.soon(), machine, false)
	s.awaitFree(s.later(), machine)
}

func (s *story) powerCutMidDeploy() {
	s.holdMidDeploy()
	machine := s.machine
	s.fault(s.soon(), fault.PowerCut)
	s.resume(s.soon())
	s.release(s.soon(), machine, false)
	s.awaitFree(s.later(), machine)
}

func (s *story) tooSmall() {
	machine := s.newMachine()
	s.add(s.soon(), "provision: {machine: %s, host: %s, minMemoryGB: 1000000}", machine, s.name)
	s.wait(s.later(), "machine: %s, phase: Failed, condition: InfrastructureReady, reason: HardwareRequirementsNotMet", machine)
	s.release(s.soon(), machine, false)
	s.awaitFree(s.later(), machine)
}

func (s *story) bmcOutage() {
	kind := pick(s.random, bmcFaults)
	s.fault(s.soon(), kind)
	s.heal(s.later(), kind)
}

func (s *story) plainRelease() {
	machine := s.machine
	s.awaitBMC(s.soon(), "True")
	s.release(s.soon(), machine, false)
	s.awaitFree(s.later(), machine)
	s.add(0, "expect: {host: %s, power: Off}", s.name)
}

func (s *story) bmcFaultAtRelease() {
	machine, kind := s.machine, pick(s.random, bmcFaults)
	s.fault(s.soon(), kind)
	s.release(s.soon(), machine, false)
	if slices.Contains(plainFaults, kind) {
		s.awaitBMC(s.later(), "False")
	}
	s.heal(s.later(), kind)
	s.awaitFree(s.muchLater(), machine)
	s.awaitOff()
}

func (s *story) forcedRelease() {
	machine := s.machine
	s.release(s.soon(), machine, true)
	s.awaitFree(s.later(), machine)
}

// handover has the next machine waiting while the last one lets go.
func (s *story) handover() {
	last := s.machine
	s.provision(s.soon(), s.newMachine())
	s.release(s.soon(), last, false)
	s.awaitRunning(s.later())
	s.wait(s.soon(), "machine: %s, gone: true", last)
}

func (s *story) strayNetboot() {
	s.add(s.soon(), "checksum: {host: %s}", s.name)
	if s.random.IntN(2) == 0 {
		s.fault(s.soon(), fault.PowerCut)
	}
	s.add(s.soon(), "netboot: {host: %s}", s.name)
	s.wait(s.later(), "host: %s, state: Ready, netbooted: true, os: %s, disk: unchanged", s.name, s.machine)
}
