package vms

import (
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
// those that report never wait.
type Server struct {
	domain *hypervisor.Domain
	bmc    *bmc.Emulator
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

// Boots returns how often the server has been switched on or has rebooted.
func (s *Server) Boots() int { return s.domain.State().Boots }

// BMCURL returns the origin of the server's Redfish service.
func (s *Server) BMCURL() string { return s.bmc.URL() }

// BMCHealthy reports whether the BMC is running. It sends no request, so the
// BMC's log shows only what its clients did.
func (s *Server) BMCHealthy() bool { return s.bmc.Running() }

// SetLink switches the bridge ports of all the server's NICs on or off. While
// they are off no packet passes, though the guest still sees a carrier. The
// setting outlasts power cycles, and does not affect the BMC.
func (s *Server) SetLink(up bool) error { return s.domain.SetLink(up) }
