package ownership

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Medium is the record that a server may hold the host's medium.
type Medium struct {
	identity.Identity

	// Lasting means that the server would boot it again at a restart, since its BMC has no one-time override.
	Lasting bool `json:"lasting,omitempty"`
	// ByName means that the insert may have been on another server, so that only its name shows the medium to be the host's.
	ByName bool `json:"byName,omitempty"`
}

// MediumOf returns the host's record, or nil.
func MediumOf(host *infrav1.PhysicalHost) *Medium {
	return read[Medium](host, infrav1.MediumAnnotation)
}

// RecordMedium stores the record on host, in memory, for the server of its run. machine is nil for a job.
func RecordMedium(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine, lasting bool) {
	record := Medium{Lasting: lasting}
	if machine != nil {
		record.Identity = PinOf(host, machine).Identity
	} else if job := JobOf(host); job != nil {
		record.Identity = job.Server
	}
	write(&host.ObjectMeta, infrav1.MediumAnnotation, record)
}

// repinMedium moves the debt to the server that was seen, since the guard would stop its eject for ever.
func repinMedium(host *infrav1.PhysicalHost, seen identity.Identity) {
	if record := MediumOf(host); record != nil {
		record.Identity, record.ByName = seen, record.ByName || identity.Distinct(record.Identity, seen)
		write(&host.ObjectMeta, infrav1.MediumAnnotation, record)
	}
}

// ForgetMedium removes the record from host, in memory.
func ForgetMedium(host *infrav1.PhysicalHost) { delete(host.Annotations, infrav1.MediumAnnotation) }

// MayEjectForeign reports whether an operator has given up whatever the server's drives hold.
func MayEjectForeign(host *infrav1.PhysicalHost) bool {
	return isSet(host, infrav1.AllowEjectAnnotation)
}

// HasSignedNetworkBoot reports whether an operator says that PXE works under Secure Boot.
func HasSignedNetworkBoot(host *infrav1.PhysicalHost) bool {
	return isSet(host, infrav1.SignedNetworkBootAnnotation)
}
