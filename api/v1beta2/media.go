package v1beta2

// BootMethod is how a server is given the inspector.
// +kubebuilder:validation:Enum=PXE;VirtualMedia
type BootMethod string

// The boot methods.
const (
	BootMethodPXE          BootMethod = "PXE"
	BootMethodVirtualMedia BootMethod = "VirtualMedia"
)

// MediaTransport is the protocol with which a BMC fetches its medium.
// +kubebuilder:validation:Enum=HTTPS;HTTP
type MediaTransport string

// The transports of a medium.
const (
	MediaOverHTTPS MediaTransport = "HTTPS"
	MediaOverHTTP  MediaTransport = "HTTP"
)

// VirtualMedia has the settings of the boot method VirtualMedia.
type VirtualMedia struct {
	// Transport is how the BMC fetches the medium: HTTPS, the default, or HTTP. The
	// credentials Secret must allow HTTP with its bmc-insecure-media annotation.
	// +optional
	Transport MediaTransport `json:"transport,omitempty"`
}

// UsesMedia reports whether the host boots from virtual media.
func (h *PhysicalHost) UsesMedia() bool { return h.Spec.BootMethod == BootMethodVirtualMedia }

// BMCInsecureMediaAnnotation, when "true" on a credentials Secret, lets its BMCs fetch their media over HTTP.
const BMCInsecureMediaAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/bmc-insecure-media"

// The annotations of a PhysicalHost that bear on how it boots.
const (
	// AllowEjectAnnotation, when "true", lets the next run eject a medium that somebody
	// else has inserted. It is removed once that run has begun.
	AllowEjectAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/allow-eject"
	// SignedNetworkBootAnnotation, when "true", says that the firmware trusts the loader and
	// the kernel that PXE gives it, so that the host is booted although Secure Boot is on.
	SignedNetworkBootAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/signed-network-boot"
	// MediumAnnotation names, as JSON, the server that may hold the host's medium. It is there
	// from before the insert until the drive has been seen without it.
	MediumAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/medium"
)

// The reasons for which RedfishConnectionReady is False although the BMC answers.
const (
	// VirtualMediaUnavailableReason means that the BMC has no virtual CD drive, or no licence for it.
	VirtualMediaUnavailableReason = "VirtualMediaUnavailable"
	// VirtualMediaInUseReason means that a drive holds somebody else's medium.
	VirtualMediaInUseReason = "VirtualMediaInUse"
	// SecureBootNeedsVirtualMediaReason means that the firmware would refuse what PXE gives it.
	SecureBootNeedsVirtualMediaReason = "SecureBootNeedsVirtualMedia"
)

// BootMediumUnavailableReason, on InfrastructureReady or in a free host's event, means that
// the host is not booted, because its medium cannot be made.
const BootMediumUnavailableReason = "BootMediumUnavailable"

// MediumEjectedEvent is the reason of a host's event when the medium of a run that has ended is out.
const MediumEjectedEvent = "MediumEjected"
