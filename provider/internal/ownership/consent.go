package ownership

import (
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Debt is a power-off that a release could not deliver.
type Debt string

// An OS is asked to shut down. Firmware and the inspector have nothing to save.
const (
	OwesShutdown Debt = "shutdown"
	OwesForceOff Debt = "force-off"
)

// Release is the record that a host's last claim ended in our release. It lasts
// until the next run begins.
type Release struct {
	identity.Identity

	// Host is the UID of the host at that time. A host with another was moved or
	// restored, and its server may have been given a new node since.
	Host types.UID `json:"host"`
	Owes Debt      `json:"owes,omitempty"`
}

// ReleaseOf returns the host's record, or nil if it has none that counts.
func ReleaseOf(host *infrav1.PhysicalHost) *Release {
	if release := read[Release](host, infrav1.ReleasedAnnotation); release != nil && release.Host == host.UID {
		return release
	}
	return nil
}

// RecordRelease notes on host, in memory, that server has been given up.
func RecordRelease(host *infrav1.PhysicalHost, server identity.Identity, owes Debt) {
	write(&host.ObjectMeta, infrav1.ReleasedAnnotation, Release{Identity: server, Host: host.UID, Owes: owes})
}

// Owed returns the record of a free host whose server has yet to be powered off, or nil.
func Owed(host *infrav1.PhysicalHost) *Release {
	if release := ReleaseOf(host); release != nil && release.Owes != "" && host.Spec.ConsumerRef == nil {
		return release
	}
	return nil
}

// GivenUp reports whether server, which the host leads to, may be powered off for a
// new claim: we released it, or an operator has said so.
func GivenUp(host *infrav1.PhysicalHost, server identity.Identity, shared identity.Shared) bool {
	release := ReleaseOf(host)
	return isSet(host, infrav1.AllowPowerOffAnnotation) || release != nil && identity.Same(release.Identity, server, shared)
}

// NotGivenUp is why a running server is left alone. It follows a host's name.
const NotGivenUp = "is running something that nobody has given up. Power it off, or give it the annotation " +
	infrav1.AllowPowerOffAnnotation + "=true, and it is reimaged"
