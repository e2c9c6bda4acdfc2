package v1beta2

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
