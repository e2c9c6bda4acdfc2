package v1beta2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RunStep is a change of a host's state.
type RunStep struct {
	// Reason is that of the change's event, such as Claimed or Provisioned.
	Reason string `json:"reason"`
	// State is the one that the host entered.
	State HostState `json:"state"`
	// Time is when it did.
	Time metav1.Time `json:"time"`
}

// FailureCause says what a failed run was due to. Only CauseHost counts against the host.
type FailureCause string

// The causes of a failed run.
const (
	// CauseHost is a fault of the server or of its PhysicalHost, or one that cannot be told from that.
	CauseHost FailureCause = "Host"
	// CauseImage is an image that is missing, has another digest or could not boot.
	CauseImage FailureCause = "Image"
	// CauseBootstrapData is bootstrap data that are missing or unusable.
	CauseBootstrapData FailureCause = "BootstrapData"
	// CauseConfiguration is a wrong setting, or a change to an object during the run.
	CauseConfiguration FailureCause = "Configuration"
)
