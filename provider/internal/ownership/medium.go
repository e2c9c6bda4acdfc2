package ownership

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// MediumHolder returns the server that may hold the host's medium, or nil.
func MediumHolder(host *infrav1.PhysicalHost) *identity.Identity {
	return read[identity.Identity](host, infrav1.MediumAnnotation)
}

// RecordMedium notes on host, in memory, that the server of its run is to get a medium.
// machine is nil for a job.
func RecordMedium(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) {
	if machine != nil {
		write(&host.ObjectMeta, infrav1.MediumAnnotation, PinOf(host, machine).Identity)
	} else if job := JobOf(host); job != nil {
		write(&host.ObjectMeta, infrav1.MediumAnnotation, job.Server)
	}
}

// ForgetMedium removes that note from host, in memory.
func ForgetMedium(host *infrav1.PhysicalHost) { delete(host.Annotations, infrav1.MediumAnnotation) }

// MayEjectForeign reports whether an operator has given up whatever the server's drives hold.
func MayEjectForeign(host *infrav1.PhysicalHost) bool {
	return isSet(host, infrav1.AllowEjectAnnotation)
}

// HasSignedNetworkBoot reports whether an operator says that PXE works under Secure Boot.
func HasSignedNetworkBoot(host *infrav1.PhysicalHost) bool {
	return isSet(host, infrav1.SignedNetworkBootAnnotation)
}
