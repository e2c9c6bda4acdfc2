package wire

// Mode is the value of beskar7.mode: what a boot without a machine is for. A machine's
// boot has none. An inspector that is given a mode which it does not know does nothing.
type Mode string

// The modes.
const (
	// ModeInspect posts a report to RouteInspection, and powers off.
	ModeInspect Mode = "inspect"
	// ModeClean zeroes the tables and signatures of all local disks. The original's inspector
	// does so at once. Ours first asks RouteErase, and goes on without an order only after a 404.
	ModeClean Mode = "clean"
	// ModeErase does what RouteErase orders. It is this project's addition.
	ModeErase Mode = "erase"
)

// FeatureErase is announced by an inspector that knows ModeErase and Params.EraseOwed, and
// marks the disk that it writes with the report's InstallID.
const FeatureErase = "erase"

// EraseScope says how much an order erases. Shared storage is in no scope.
type EraseScope string

// The scopes.
const (
	// ScopeInstalls is every byte of the disks that hold the order's installs.
	ScopeInstalls EraseScope = "installs"
	// ScopeMetadata is the tables and signatures of all local disks.
	ScopeMetadata EraseScope = "metadata"
	// ScopeAll is every byte of all local disks.
	ScopeAll EraseScope = "all"
)

// EraseOrder is the answer of RouteErase, and the permission to erase.
type EraseOrder struct {
	Scope EraseScope `json:"scope"`
	// Installs are those that the manager knows of, oldest first. Several may name one disk,
	// which then holds one of them. In any scope, nothing is erased if the disk of an
	// install holds one that is not listed: the manager's records are then out of date.
	Installs []Install `json:"installs,omitempty"`
	// AnyInstall adds every local disk that holds an install of this host, whatever its ID.
	// It is for an operator's request on a host of whose installs there is no record.
	AnyInstall bool `json:"anyInstall,omitempty"`
}

// Install is one OS that an inspector was allowed to write.
type Install struct {
	// ID is the InstallID of that run's report. An install that has none is known by
	// the host's provider ID alone.
	ID string `json:"id,omitempty"`
	// Disk is as that report had it, or nil if it is not known. It has its Contents only if
	// the run may have failed before its first write: a disk that still has them is left alone.
	Disk *Disk `json:"disk,omitempty"`
}

// EraseProgress is the body of RouteEraseProgress. An inspector posts it at intervals. A
// run's timeout starts again whenever Done has grown.
type EraseProgress struct {
	// Disk and Method say what is being done, such as "sda" and "writing zeroes".
	Disk   string `json:"disk,omitempty"`
	Method string `json:"method,omitempty"`
	// Done and Total count the bytes of the whole order.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`

	// Finished says that the order has been carried out. A machine's run must post that,
	// and any other run if it has a Warning, before RouteCleaned.
	Finished bool `json:"finished,omitempty"`
	// Warning names what was ordered and not erased, such as a disk that is gone.
	Warning string `json:"warning,omitempty"`
}
