package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RebootMode says whether the OS is asked to restart.
// +kubebuilder:validation:Enum=Graceful;Hard
type RebootMode string

// The reboot modes.
const (
	RebootGraceful RebootMode = "Graceful"
	RebootHard     RebootMode = "Hard"
)

// HostRebootedCondition is on a PhysicalHost from a request for a reboot until its next
// claim. It says what became of status.reboot.observedRequest.
const HostRebootedCondition = "HostRebooted"

// The reasons of HostRebooted. The first goes with True, the next two with Unknown, and the rest with False.
const (
	// HostRebootedReason means that the BMC has accepted the restart.
	HostRebootedReason = "HostRebooted"
	// RebootInProgressReason means that the restart is on its way to the BMC.
	RebootInProgressReason = "RebootInProgress"
	// RebootUnconfirmedReason means that the BMC may have got the restart, so it is not sent again.
	RebootUnconfirmedReason = "RebootUnconfirmed"
	// RebootPendingReason means that no restart has been sent yet. Only from here is a restart ever sent.
	RebootPendingReason = "RebootPending"
	// RebootSkippedReason means that the request does not apply to the host, or was withdrawn.
	RebootSkippedReason = "RebootSkipped"
	// RebootUnsupportedReason means that the BMC has no restart of that mode.
	RebootUnsupportedReason = "RebootUnsupported"
	// RebootFailedReason means that the BMC refused the restart, or that it could not be sent in time.
	RebootFailedReason = "RebootFailed"
)

// Reboot asks for a restart of a provisioned host.
type Reboot struct {
	// Request is any text. A new value restarts a Ready host into its disk once, or switches it
	// on. It is only recorded on any other host, and on one that is seen for the first time.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Request string `json:"request,omitempty"`

	// Mode is Graceful, which asks the OS to restart and never forces it, or Hard, which resets the server.
	// +kubebuilder:default=Graceful
	// +optional
	Mode RebootMode `json:"mode,omitempty"`
}

// RebootStatus follows a host's reboots. The condition HostRebooted has the outcome of the last.
type RebootStatus struct {
	// ObservedRequest is the last spec.reboot.request that was seen.
	// +optional
	ObservedRequest string `json:"observedRequest,omitempty"`

	// EarlierRequests are the values before that one, latest first. None of them counts as new.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	EarlierRequests []string `json:"earlierRequests,omitempty"`

	// Mode is that of the request.
	// +optional
	Mode RebootMode `json:"mode,omitempty"`

	// MachineUID is that of the Beskar7Machine that held the host when the request was seen.
	// +optional
	MachineUID types.UID `json:"machineUID,omitempty"`

	// RequestedAt is when the request was made. It lapses two minutes later.
	// +optional
	RequestedAt *metav1.Time `json:"requestedAt,omitempty"`

	// SentAt is when the restart was sent to the BMC.
	// +optional
	SentAt *metav1.Time `json:"sentAt,omitempty"`

	// WasOff means that the server was off then. Unlike a restart, a power-on is finished after a crash.
	// +optional
	WasOff bool `json:"wasOff,omitempty"`
}

// RebootRequest returns spec.reboot.request.
func (h *PhysicalHost) RebootRequest() string {
	if h.Spec.Reboot == nil {
		return ""
	}
	return h.Spec.Reboot.Request
}

// RebootMode returns spec.reboot.mode, or its default.
func (h *PhysicalHost) RebootMode() RebootMode {
	if h.Spec.Reboot == nil || h.Spec.Reboot.Mode == "" {
		return RebootGraceful
	}
	return h.Spec.Reboot.Mode
}

// RebootOutcome returns the condition HostRebooted once request has been dealt with, and nil
// until then. The condition is empty if the request was only recorded.
func (h *PhysicalHost) RebootOutcome(request string) *metav1.Condition {
	if h.Status.Reboot.ObservedRequest != request {
		return nil
	}
	for _, c := range h.Status.Conditions {
		if c.Reason == RebootPendingReason || c.Reason == RebootInProgressReason {
			return nil
		} else if c.Type == HostRebootedCondition {
			return &c
		}
	}
	return &metav1.Condition{}
}
