package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// wantsUEFI asks for UEFI of a server whose own mode is Legacy.
func wantsUEFI(scope fakebmc.ModeScope, quirks ...fakebmc.Quirk) func(*server) {
	return func(v *server) {
		v.host.Spec.BootMode = infrav1.BootModeUEFI
		v.config.BootMode, v.config.ModeScope, v.config.Quirks = "Legacy", scope, quirks
	}
}

func TestEveryRunAndTheOSStartInTheHostsBootMode(t *testing.T) {
	s := newTestEnv(t, withInspector)
	v := s.simulate("host-0", wantsUEFI(fakebmc.OverrideBoots))
	v.awaitState(available)
	v.askInspection("1")
	v.awaitInspection("1")
	v.awaitRest()
	assert.Equal(t, "UEFI", v.awaitKeptReport().BootModeDetected)

	n := v.runNode("m")
	assert.Equal(t, "UEFI", v.bmc.StartedIn(), "the OS's first start")
	v.bmc.Restart(func() bool { return true })
	assert.Equal(t, "UEFI", v.bmc.StartedIn(), "a later start")

	n.remove()
	v.awaitErased()
	assert.Equal(t, "UEFI", v.bmc.StartedIn(), "the erase")
	assert.Equal(t, "Disabled", v.bmc.Override().Enabled)
	v.expectDisks(blank, foreign)
}

func TestAServerThatStartsInTheOtherModeKeepsItsDisks(t *testing.T) {
	s := newTestEnv(t, withInspector)
	// An erase needs an inspector that has reported before.
	v := s.simulate("host-0", wantsUEFI(fakebmc.NoBoot), func(v *server) { v.host.Spec.BootMode = "" })
	v.awaitState(available)
	v.askInspection("1")
	v.awaitInspection("1")
	v.awaitRest()
	s.edit(v.host, func() { v.host.Spec.BootMode = infrav1.BootModeUEFI })

	n := s.addNode("m")
	assert.Contains(t, n.awaitFailure(infrav1.BootModeMismatchReason), "started in Legacy mode")
	assert.Equal(t, infrav1.CauseHost, n.machine.Status.FailureCause)
	n.remove()
	v.awaitState(available)

	v.setCleaning(infrav1.CleaningFull, "1")
	assert.Contains(t, v.awaitHeld(infrav1.CleaningFailedReason), "spec.bootMode")
	assert.Equal(t, wire.ModeErase, v.lastRun().Mode)
	v.expectDisks(blank, foreign)
}

func TestAServerWhoseBMCRefusesTheModeIsNotStarted(t *testing.T) {
	s := newTestEnv(t)
	v := s.simulate("host-0", wantsUEFI(fakebmc.EveryBoot, fakebmc.RefusesMode))
	n := s.addNode("m")
	assert.Contains(t, v.awaitConnection(infrav1.BootModeUnavailableReason), "refuses that mode")
	assert.Empty(t, v.bmc.Boots())

	s.edit(v.host, func() { v.host.Spec.BootMode = "" })
	n.awaitProvisioned()
	assert.Equal(t, "Legacy", v.bmc.StartedIn())
}
