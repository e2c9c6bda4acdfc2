package v1beta2

// NetworkDataKey is the key of a host's network data Secret. It holds cloud-init network-config.
const NetworkDataKey = "networkData"

// The annotations of a network data Secret.
const (
	// NetworkDataHostAnnotation names the one host that may be given the data.
	NetworkDataHostAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/network-data-host"
	// NetworkDataConsumerAnnotation, if present, is the UID of the one Beskar7Machine that the data are for.
	NetworkDataConsumerAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/network-data-consumer"
)

// NetworkDataReadyCondition is on a PhysicalHost while it has spec.networkDataSecretRef.
const NetworkDataReadyCondition = "NetworkDataReady"

// The reasons of NetworkDataReady. Only the first goes with True.
const (
	NetworkDataAvailableReason      = "NetworkDataAvailable"
	NetworkDataSecretNotFoundReason = "NetworkDataSecretNotFound"
	NetworkDataNotAuthorizedReason  = "NetworkDataNotAuthorized"
	NetworkDataStaleReason          = "NetworkDataStale"
	NetworkDataInvalidReason        = "NetworkDataInvalid"
)

// The reasons of InfrastructureReady that have to do with networks. Only the last fails the machine.
const (
	WaitingForNetworkDataReason = "WaitingForNetworkData"
	WaitingForIPAddressReason   = "WaitingForIPAddress"
	// IPAddressInUseReason means that another host still holds an address of the machine.
	IPAddressInUseReason = "IPAddressInUse"
	// NetworkNotMatchedReason means that spec.network does not fit the host's NICs or its addresses.
	NetworkNotMatchedReason = "NetworkNotMatched"
)

// The annotations with which a PhysicalHost holds addresses.
const (
	// NetworkAnnotation holds, as JSON, the network settings and the addresses of the
	// host's last machine. It lasts until the server can no longer use them.
	NetworkAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/network"
	// ReleaseAddressesAnnotation, when "true", gives back the addresses of earlier machines
	// although the server has not been erased. It is removed once it has been used.
	ReleaseAddressesAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/release-addresses"
)

// The annotations of an IPAddressClaim.
const (
	// ClaimHostAnnotation names the host that holds the claim.
	ClaimHostAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/host"
	// ClaimAddressAnnotation is the address that the host was given, with its prefix length.
	ClaimAddressAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/address"
)

// AddressesReleasedEvent is the reason of the event that a host has given addresses back.
const AddressesReleasedEvent = "AddressesReleased"

// Network describes the interfaces of the installed OS. A NIC that it does not pick stays down.
// +kubebuilder:validation:XValidation:rule="!has(self.bonds) || self.bonds.all(b, !self.ethernets.exists(e, e.name == b.name))",message="a bond and an ethernet cannot have the same name"
// +kubebuilder:validation:XValidation:rule="!has(self.vlans) || self.vlans.all(v, !self.ethernets.exists(e, e.name == v.name) && !(has(self.bonds) && self.bonds.exists(b, b.name == v.name)))",message="a VLAN cannot have the name of an ethernet or a bond"
// +kubebuilder:validation:XValidation:rule="!has(self.bonds) || self.bonds.all(b, b.interfaces.all(i, self.ethernets.exists(e, e.name == i)))",message="a bond's interfaces must be names from ethernets"
// +kubebuilder:validation:XValidation:rule="!has(self.bonds) || self.ethernets.all(e, self.bonds.filter(b, e.name in b.interfaces).size() <= 1)",message="an ethernet can be in only one bond"
// +kubebuilder:validation:XValidation:rule="!has(self.bonds) || self.ethernets.all(e, !(has(e.addresses) || has(e.routes) || has(e.dhcp4) && e.dhcp4 || has(e.dhcp6) && e.dhcp6) || !self.bonds.exists(b, e.name in b.interfaces))",message="an ethernet that is in a bond can have no addresses, routes or DHCP; give them to the bond"
// +kubebuilder:validation:XValidation:rule="!has(self.vlans) || self.vlans.all(v, has(self.bonds) && self.bonds.exists(b, b.name == v.link) || self.ethernets.exists(e, e.name == v.link) && !(has(self.bonds) && self.bonds.exists(b, v.link in b.interfaces)))",message="a VLAN's link must name a bond, or an ethernet that is in no bond"
// +kubebuilder:validation:XValidation:rule="!has(self.vlans) || self.vlans.all(v, self.vlans.exists_one(w, w.link == v.link && w.id == v.id))",message="a link can have each VLAN id only once"
// +kubebuilder:validation:XValidation:rule="self.ethernets.exists(i, has(i.addresses) || has(i.dhcp4) && i.dhcp4 || has(i.dhcp6) && i.dhcp6) || has(self.bonds) && self.bonds.exists(i, has(i.addresses) || has(i.dhcp4) && i.dhcp4 || has(i.dhcp6) && i.dhcp6) || has(self.vlans) && self.vlans.exists(i, has(i.addresses) || has(i.dhcp4) && i.dhcp4 || has(i.dhcp6) && i.dhcp6)",message="at least one interface needs addresses, dhcp4 or dhcp6"
type Network struct {
	// Ethernets each pick one NIC from the inspection report. No two get the same.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Ethernets []Ethernet `json:"ethernets"`

	// Bonds join ethernets.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Bonds []Bond `json:"bonds,omitempty"`

	// VLANs are tagged interfaces on ethernets or bonds.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +optional
	VLANs []VLAN `json:"vlans,omitempty"`

	// DNS is set on each interface that has addresses or DHCP. A pool provides none.
	// +optional
	DNS *DNS `json:"dns,omitempty"`
}

// InterfaceName is the name of an interface in the installed OS.
// +kubebuilder:validation:Pattern=`^[a-zA-Z][a-zA-Z0-9_.-]*$`
// +kubebuilder:validation:MaxLength=15
type InterfaceName string

// IP is an IPv4 or IPv6 address.
// +kubebuilder:validation:MaxLength=45
// +kubebuilder:validation:XValidation:rule="isIP(self)",message="must be an IP address, such as 192.0.2.1"
type IP string

// CIDR is an IPv4 or IPv6 address with a prefix length.
// +kubebuilder:validation:MaxLength=49
// +kubebuilder:validation:XValidation:rule="isCIDR(self)",message="must be an address with a prefix length, such as 192.0.2.0/24"
type CIDR string

// Interface is what ethernets, bonds and VLANs have in common.
type Interface struct {
	// Name is the one that the OS gives the interface. Avoid the kernel's own, such as eth0.
	Name InterfaceName `json:"name"`

	// MTU is in bytes. A bond passes it on to its ethernets.
	// +kubebuilder:validation:Minimum=576
	// +kubebuilder:validation:Maximum=65535
	// +optional
	MTU int32 `json:"mtu,omitempty"`

	// DHCP4 asks DHCP for an IPv4 address.
	// +optional
	DHCP4 bool `json:"dhcp4,omitempty"`

	// DHCP6 asks DHCP for an IPv6 address.
	// +optional
	DHCP6 bool `json:"dhcp6,omitempty"`

	// Addresses come from pools, or are fixed.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Addresses []Address `json:"addresses,omitempty"`

	// Routes lead through this interface. If a family has neither a default route nor
	// DHCP on any interface, the first pool with a gateway provides its default route.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Routes []Route `json:"routes,omitempty"`
}

// Ethernet is a NIC.
type Ethernet struct {
	Interface `json:",inline"`

	// Match picks the NIC. Of several that fit, the first in the report is taken.
	Match NICSelector `json:"match"`
}

// NICSelector describes a NIC of the inspection report. All fields that are set must fit.
// +kubebuilder:validation:MinProperties=1
// +kubebuilder:validation:XValidation:rule="!has(self.minSpeedMbps) || !has(self.maxSpeedMbps) || self.minSpeedMbps <= self.maxSpeedMbps",message="minSpeedMbps cannot be above maxSpeedMbps"
type NICSelector struct {
	// MACAddresses fits a NIC that has any of them, so one list can serve a rack. An
	// entry may be the start of an address followed by *, as in 3c:fd:fe:*.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=17
	// +kubebuilder:validation:items:Pattern=`^(([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}|([0-9a-fA-F]{2}:){1,5}\*)$`
	// +optional
	MACAddresses []string `json:"macAddresses,omitempty"`

	// Name is the one in the report, such as eth2. It may hold * and ?.
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9_.*?-]+$`
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Name string `json:"name,omitempty"`

	// Driver is the kernel's, such as mlx5_core. It may hold * and ?.
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9_.*?-]+$`
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Driver string `json:"driver,omitempty"`

	// MinSpeedMbps is the lowest speed of its link. A NIC without a link has no speed.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinSpeedMbps int32 `json:"minSpeedMbps,omitempty"`

	// MaxSpeedMbps is the highest speed of its link.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxSpeedMbps int32 `json:"maxSpeedMbps,omitempty"`

	// Boot is true for the NIC that the inspector used, and false for any other.
	// +optional
	Boot *bool `json:"boot,omitempty"`
}

// Bond joins ethernets into one interface, which has the MAC address of the first.
type Bond struct {
	Interface `json:",inline"`

	// Interfaces are names from ethernets.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Interfaces []InterfaceName `json:"interfaces"`

	// Mode must suit the switch: 802.3ad is LACP, and active-backup needs nothing of it.
	// +kubebuilder:validation:Enum="active-backup";"802.3ad";"balance-rr";"balance-xor";"broadcast";"balance-tlb";"balance-alb"
	Mode string `json:"mode"`

	// LACPRate is slow, the default, or fast.
	// +kubebuilder:validation:Enum=slow;fast
	// +optional
	LACPRate string `json:"lacpRate,omitempty"`

	// TransmitHashPolicy spreads the traffic. The default is layer2.
	// +kubebuilder:validation:Enum="layer2";"layer2+3";"layer3+4";"encap2+3";"encap3+4"
	// +optional
	TransmitHashPolicy string `json:"transmitHashPolicy,omitempty"`
}

// VLAN is a tagged interface.
type VLAN struct {
	Interface `json:",inline"`

	// ID is the tag.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4094
	ID int32 `json:"id"`

	// Link names the ethernet or the bond that carries it.
	Link InterfaceName `json:"link"`
}

// Address is one address of an interface.
// +kubebuilder:validation:XValidation:rule="has(self.fromPool) != has(self.address)",message="set exactly one of fromPool and address"
type Address struct {
	// FromPool takes the address, its prefix length and its gateway from a Cluster API IPAM pool.
	// +optional
	FromPool *PoolReference `json:"fromPool,omitempty"`

	// Address is a fixed one, such as 192.0.2.10/24. Only one host can have it.
	// +optional
	Address CIDR `json:"address,omitempty"`
}

// PoolReference names a pool of an IPAM provider.
type PoolReference struct {
	// APIGroup is the pool's, such as ipam.cluster.x-k8s.io.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:MaxLength=253
	APIGroup string `json:"apiGroup"`

	// Kind is the pool's, such as InClusterIPPool.
	// +kubebuilder:validation:Pattern=`^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Name is that of a pool in the machine's namespace, or of one that has no namespace.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// Route is a static route.
// +kubebuilder:validation:XValidation:rule="!has(self.via) || self.via.contains(':') == self.to.contains(':')",message="to and via must both be IPv4 or both be IPv6"
type Route struct {
	// To is the destination. 0.0.0.0/0 and ::/0 are the default routes.
	To CIDR `json:"to"`

	// Via is the gateway. The default is that of the interface's pool.
	// +optional
	Via IP `json:"via,omitempty"`

	// Metric ranks routes to one destination. The lowest wins.
	// +kubebuilder:validation:Minimum=1
	// +optional
	Metric int32 `json:"metric,omitempty"`
}

// DNS says how names are resolved.
type DNS struct {
	// Servers are the name servers.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Servers []IP `json:"servers"`

	// Search has the domains that are tried after a short name.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`
	// +optional
	Search []string `json:"search,omitempty"`
}
