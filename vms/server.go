package vms

import (
	"context"
	"io"

	"github.com/beskar7-lab/beskar7/vms/internal/bmc"
	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

// Power is a server's power state, spelled as Redfish spells it.
type Power string

// The power states. PowerUnknown means that libvirtd is gone.
const (
	PowerOn      Power = "On"
	PowerOff     Power = "Off"
	PowerUnknown Power = "Unknown"
)

// Server is a virtual server in a Rack. It is switched on and off through its
// BMC, as a real one is. Its methods may be called from any goroutine, and
// those that only read its state never block.
type Server struct {
	domain *hypervisor.Domain
	bmc    *bmc.Emulator
	disks  []hypervisor.Disk
}

// Power returns the state that libvirt last announced.
func (s *Server) Power() Power {
	switch state := s.domain.State(); {
	case state.Lost:
		return PowerUnknown
	case state.Running:
		return PowerOn
	default:
		return PowerOff
	}
}

// WatchPower makes watch the one function that is called after each power-on,
// power-off and reboot. It must not block.
func (s *Server) WatchPower(watch func(power Power, rebooted bool)) {
	s.domain.Observe(func(before, after hypervisor.State) {
		if after.Running {
			watch(PowerOn, before.Running)
		} else if before.Running {
			watch(PowerOff, false)
		}
	})
}

// CutPower switches the server off without warning. Its BMC keeps running.
func (s *Server) CutPower(ctx context.Context) error { return s.domain.CutPower(ctx) }

// PowerOn and Reset are the server's buttons, which work without its BMC.
func (s *Server) PowerOn(ctx context.Context) error { return s.domain.PowerOn(ctx) }

// Reset does nothing to a server that is off.
func (s *Server) Reset(ctx context.Context) error { return s.domain.Reset(ctx) }

// Hang stops whatever the server runs, until its next boot. It stays on.
func (s *Server) Hang(ctx context.Context) error { return s.domain.Hang(ctx) }

// BootFromNetwork has the BMC start the server from the network, from cold.
//
// The rack's own requests to a BMC come from the loopback address, so that a
// firewall or a reader of the BMC's log can tell them from those of clients.
func (s *Server) BootFromNetwork(ctx context.Context) error {
	if err := s.bmc.Config().SetNetworkBoot(ctx); err != nil {
		return err
	}
	if err := s.CutPower(ctx); err != nil {
		return err
	}
	return s.bmc.Config().PowerOn(ctx)
}

// Type sends keys to the server's serial console, until they end. What is typed while
// it is off is lost. The console's output is in its log. Only one caller may type at a time.
func (s *Server) Type(keys io.Reader) error { return s.domain.Type(keys) }

// HasMedium reports whether the BMC has put a medium into the server's CD drive. It asks libvirt, so it works while the BMC is dead.
func (s *Server) HasMedium(ctx context.Context) (bool, error) { return s.domain.HasMedium(ctx) }

// KillBMC ends the BMC's process without warning. The server keeps running.
func (s *Server) KillBMC() { s.bmc.Kill() }

// StartBMC starts a BMC that has ended, and returns when it answers.
func (s *Server) StartBMC(ctx context.Context) error { return s.bmc.Restart(ctx) }

// BMCPassword returns the password that the BMC accepts now.
func (s *Server) BMCPassword() string { return s.bmc.Config().Password }

// SetBMCPassword changes it, to one of 1 to 72 bytes.
func (s *Server) SetBMCPassword(password string) error {
	config := s.bmc.Config()
	if err := (BMC{Address: config.Address, Username: config.Username, Password: password}).validate(); err != nil {
		return err
	}
	return s.bmc.SetPassword(password)
}

// BMCURL returns the origin of the server's Redfish service.
func (s *Server) BMCURL() string { return s.bmc.Config().URL() }

// BMCHealthy reports whether the BMC is running. It sends no request, so the
// BMC's log shows only what its clients did.
func (s *Server) BMCHealthy() bool { return s.bmc.Running() }

// SetLink switches the bridge ports of all the server's NICs on or off. While
// they are off no packet passes, though the guest still sees a carrier. The
// setting survives power cycles, and does not affect the BMC.
func (s *Server) SetLink(up bool) error { return s.domain.SetLink(up) }
