// Package fault names the ways in which a lab can be broken.
package fault

import "slices"

// The faults.
const (
	BMCKill       = "bmc-kill"
	BMCBlackhole  = "bmc-blackhole"
	BMCSlow       = "bmc-slow"
	BMCErrors     = "bmc-errors"
	BMCPassword   = "bmc-password"
	BMCCert       = "bmc-cert"
	BMCRedirect   = "bmc-redirect"
	BMCSwapped    = "bmc-swapped"
	WrongAddress  = "wrong-address"
	HostTwin      = "host-twin"
	HostDeleted   = "host-deleted"
	HostRestored  = "host-restored"
	DataDisk      = "data-disk"
	PowerCut      = "power-cut"
	LinkDown      = "link-down"
	ImageCorrupt  = "image-corrupt"
	ImageCut      = "image-cut"
	DHCPDown      = "dhcp-down"
	ManagerKill   = "manager-kill"
	APIServerDown = "apiserver-down"
)

// TwinSuffix follows a host's name in that of its twin.
const TwinSuffix = "-twin"

// Kind describes a fault.
type Kind struct {
	Name string
	// WholeLab is set for a fault that takes no host.
	WholeLab bool
	// Pair is set for a fault that takes a second host, and Mutual if that one has it too.
	Pair, Mutual bool
	// Once is set for a fault that leaves nothing to heal.
	Once   bool
	Effect string
}

// Kinds lists every fault.
var Kinds = []Kind{
	{Name: BMCKill, Effect: "The BMC's process is killed, so connections are refused"},
	{Name: BMCBlackhole, Effect: "Every packet to the BMC is dropped, so requests hang"},
	{Name: BMCSlow, Effect: "The BMC takes 5 s over each request"},
	{Name: BMCErrors, Effect: "The BMC answers every request with 500"},
	{Name: BMCPassword, Effect: "The BMC gets a new password; healing writes it into the host's Secret"},
	{Name: BMCCert, Effect: "The BMC shows a certificate from an unknown authority"},
	{Name: BMCRedirect, Effect: "The BMC redirects every request to the lab's decoy"},
	{Name: BMCSwapped, Pair: true, Mutual: true, Effect: "The two BMCs answer at each other's address, and no object changes"},
	{Name: WrongAddress, Pair: true, Effect: "Its PhysicalHost gets the BMC address and credentials of the other host"},
	{Name: HostTwin, Effect: "Its BMC is registered a second time, as HOST-twin, at another address"},
	{Name: HostDeleted, Effect: "Its PhysicalHost is deleted; healing registers it anew, with no claim"},
	{Name: HostRestored, Once: true, Effect: "Its PhysicalHost is replaced by a copy, as from a backup"},
	{Name: DataDisk, Effect: "From its next power-on, the server has a smaller disk that holds somebody's files"},
	{Name: PowerCut, Once: true, Effect: "The server loses power, and stays off"},
	{Name: LinkDown, Effect: "The server's network passes no packet; its BMC stays reachable"},
	{Name: ImageCorrupt, Effect: "The server gets its OS image with one byte changed"},
	{Name: ImageCut, Effect: "Each download of its OS image breaks off after 30% of the image"},
	{Name: DHCPDown, WholeLab: true, Effect: "The DHCP and TFTP server is stopped"},
	{Name: ManagerKill, WholeLab: true, Once: true, Effect: "The provider's manager is killed, and Kubernetes restarts it"},
	{Name: APIServerDown, WholeLab: true, Effect: "The API server is killed, and kept from restarting"},
}

// Find returns the fault of that name.
func Find(name string) (Kind, bool) {
	i := slices.IndexFunc(Kinds, func(kind Kind) bool { return kind.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return Kinds[i], true
}

// Names returns the name of every fault.
func Names() []string {
	var names []string
	for _, kind := range Kinds {
		names = append(names, kind.Name)
	}
	return names
}
