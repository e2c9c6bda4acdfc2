package chaos

import (
	"slices"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

var (
	// immediateFaults fail the very next request to a BMC.
	immediateFaults = fault.WithRole(fault.FailsBMC)
	bmcFaults       = fault.WithRole(fault.StallsBMC, fault.FailsBMC)
)

const dhcpDown, dhcpUp = "fault: {kind: " + fault.DHCPDown + "}", "heal: {kind: " + fault.DHCPDown + "}"

// The sequences that a free host and a provisioned one may have. One that is listed
// twice is twice as likely.
var (
	onFreeHost = []func(*sequence){
		(*sequence).plainRun, (*sequence).plainRun, (*sequence).bmcFaultAtBoot, (*sequence).bmcDownBeforeBoot, (*sequence).faultMidDeploy, (*sequence).faultMidDeploy,
		(*sequence).earlyRelease, (*sequence).earlyRelease, (*sequence).competingClaims, (*sequence).corruptImage, (*sequence).powerCutMidDeploy, (*sequence).tooSmall,
		(*sequence).bmcOutage, (*sequence).inspectOnRequest, (*sequence).eraseOnRequest,
	}
	onLiveHost = []func(*sequence){
		(*sequence).plainRelease, (*sequence).plainRelease, (*sequence).bmcFaultAtRelease, (*sequence).bmcFaultAtRelease, (*sequence).forcedRelease,
		(*sequence).handover, (*sequence).handover, (*sequence).strayNetboot, (*sequence).bmcOutage,
		(*sequence).faultMidErase, (*sequence).faultMidErase, (*sequence).requestsOnLiveHost,
	}
)

// fill picks what happens in a sequence, and adds the steps.
func (p *Plan) fill(s *sequence) {
	plain, hostErrors, pairErrors := onFreeHost, errorsOnFreeHost, errorsOnFreePair
	if s.machine != "" {
		plain, hostErrors, pairErrors = onLiveHost, errorsOnLiveHost, errorsOnLivePair
	}
	// A host keeps its method, so that every kind of sequence meets both.
	if s.machine == "" && p.fleet.Simulated && s.random.IntN(2) == 0 {
		s.setBootMethod(pick(s.random, []infrav1.BootMethod{infrav1.BootMethodPXE, infrav1.BootMethodVirtualMedia, infrav1.BootMethodVirtualMedia}))
	}
	// About one sequence in three is an operator's error.
	switch roll := s.random.IntN(6); {
	case s.machine == "" && p.now >= p.labFaultAt:
		s.labFaultMidDeploy(p.nextLabFault(), p.labFaults)
		p.labFaultAt = p.now + p.labFaultGap()
	case roll == 0 && len(p.idle) > 0:
		s.neighbour = p.take()
		pick(s.random, pairErrors)(s)
	case roll <= 1:
		pick(s.random, hostErrors)(s)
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

func (s *sequence) plainRun() {
	s.provision(s.soon(), s.newMachine())
	s.awaitRunning(s.later())
}

// bmcFaultAtBoot hits the run at a point that depends on the steps in between.
func (s *sequence) bmcFaultAtBoot() {
	kind := pick(s.random, bmcFaults)
	s.provision(s.soon(), s.newMachine())
	s.fault(s.soon(), kind)
	s.heal(s.later(), kind)
	s.awaitRunning(s.muchLater())
}

func (s *sequence) bmcDownBeforeBoot() {
	kind := pick(s.random, immediateFaults)
	s.claimOnly()
	s.fault(s.soon(), kind)
	s.provision(s.soon(), s.machine)
	s.awaitBMC(s.later(), "False")
	s.heal(s.soon(), kind)
	s.awaitRunning(s.muchLater())
}

func (s *sequence) faultMidDeploy() {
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

func (s *sequence) labFaultMidDeploy(kind string, number int) {
	s.holdMidDeploy()
	s.add(s.soon(), "fault: {kind: %s}", kind)
	switch kind {
	case fault.APIServerDown:
		// No other sequence could go on without it.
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
		// Any new flag causes a rollout, in which the leader hands over cleanly.
		s.add(s.later(), "manager: {bmcPollInterval: %ds}", 300+number)
	}
}

func (s *sequence) earlyRelease() {
	s.provision(s.soon(), s.newMachine())
	s.release(s.random.IntN(12), s.machine)
	s.awaitFree(s.later())
}

// competingClaims ends the same whichever of the two wins the host.
func (s *sequence) competingClaims() {
	first, second := s.newMachine(), s.newMachine()
	s.provision(s.soon(), first)
	s.provision(0, second)
	s.wait(s.later(), "host: %s, state: Ready", s.name)
	s.release(s.soon(), first)
	s.awaitRunning(s.later())
	s.wait(s.soon(), "machine: %s, gone: true", first)
}

func (s *sequence) corruptImage() {
	s.fault(s.soon(), fault.ImageCorrupt)
	s.provision(s.soon(), s.newMachine())
	s.wait(s.later(), "machine: %s, phase: Failed, condition: InfrastructureReady, reason: DeploymentFailed", s.machine)
	s.add(0, "expect: {host: %s, disk: unbootable}", s.name)
	s.heal(s.soon(), fault.ImageCorrupt)
	s.release(s.soon(), s.machine)
	s.awaitFree(s.later())
}

func (s *sequence) powerCutMidDeploy() {
	s.holdMidDeploy()
	s.fault(s.soon(), fault.PowerCut)
	s.resume(s.soon())
	s.release(s.soon(), s.machine)
	s.awaitFree(s.later())
}

func (s *sequence) tooSmall() {
	s.add(s.soon(), "provision: {machine: %s, host: %s, minMemoryGB: 1000000}", s.newMachine(), s.name)
	s.wait(s.later(), "machine: %s, phase: Failed, condition: InfrastructureReady, reason: HardwareRequirementsNotMet", s.machine)
	s.release(s.soon(), s.machine)
	s.awaitFree(s.later())
}

func (s *sequence) bmcOutage() {
	kind := pick(s.random, bmcFaults)
	s.fault(s.soon(), kind)
	s.heal(s.later(), kind)
}

func (s *sequence) plainRelease() {
	s.awaitBMC(s.soon(), "True")
	s.release(s.soon(), s.machine)
	s.awaitFree(s.later())
	s.awaitErased(0)
}

func (s *sequence) bmcFaultAtRelease() {
	kind := pick(s.random, bmcFaults)
	s.fault(s.soon(), kind)
	s.release(s.soon(), s.machine)
	if slices.Contains(immediateFaults, kind) {
		s.awaitBMC(s.later(), "False")
	}
	s.heal(s.later(), kind)
	s.awaitFree(s.muchLater())
	s.awaitErased(0)
}

func (s *sequence) forcedRelease() {
	s.add(s.soon(), "release: {machine: %s, force: true}", s.machine)
	s.awaitFree(s.later())
}

// handover has the next machine waiting while the last one is released.
func (s *sequence) handover() {
	last := s.machine
	s.provision(s.soon(), s.newMachine())
	s.release(s.soon(), last)
	s.awaitRunning(s.later())
	s.wait(s.soon(), "machine: %s, gone: true", last)
}

func (s *sequence) strayNetboot() {
	s.add(s.soon(), "checksum: {host: %s}", s.name)
	if s.random.IntN(2) == 0 {
		s.fault(s.soon(), fault.PowerCut)
	}
	s.add(s.soon(), "netboot: {host: %s}", s.name)
	s.wait(s.later(), "host: %s, state: Ready, netbooted: true, os: %s, disk: unchanged", s.name, s.machine)
}
