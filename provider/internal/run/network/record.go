// Package network works out the network of a host's OS, and keeps the host's record of the
// addresses that its server may be using.
package network

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/staticip"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// Record is the content of infrav1.NetworkAnnotation. The machine controller writes its
// Settings, and the address controller answers with the rest.
type Record struct {
	Settings

	// Addresses are all that the server may be using, for this machine or an earlier one. The latest is last.
	Addresses []Address `json:"addresses,omitempty"`
	// Bound means that Addresses has all that the Settings want. Until then, Wait may say why not.
	Bound bool                 `json:"bound,omitempty"`
	Wait  *lifecycle.Condition `json:"wait,omitempty"`
	// Recovered means that an address is known only from its claim, because the host was applied
	// again. What the host says of its disks may then be incomplete too.
	Recovered bool `json:"recovered,omitempty"`
}

// Settings are what a machine asks of its host's network.
type Settings struct {
	Machine    string           `json:"machine,omitempty"`
	MachineUID types.UID        `json:"machineUID,omitempty"`
	Cluster    string           `json:"cluster,omitempty"`
	StaticIP   string           `json:"staticIP,omitempty"`
	Network    *infrav1.Network `json:"network,omitempty"`
}

// Address is one that a host holds.
type Address struct {
	// Claim names its IPAddressClaim. It is empty for a fixed address.
	Claim   string       `json:"claim,omitempty"`
	Address netip.Prefix `json:"address"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
}

// Want is an address that Settings call for: Fixed, or else one from Pool through Claim.
type Want struct {
	// Interface is empty for the staticIP.
	Interface infrav1.InterfaceName
	Fixed     netip.Prefix
	Pool      infrav1.PoolReference
	Claim     string
}

// SettingsOf returns a machine's settings on a host, whose own network data win over the machine's network.
func SettingsOf(machine *infrav1.Beskar7Machine, cluster string, host *infrav1.PhysicalHost) Settings {
	settings := Settings{Machine: machine.Name, MachineUID: machine.UID, Cluster: cluster, StaticIP: machine.Spec.StaticIP}
	if host.Spec.NetworkDataSecretRef == "" {
		settings.Network = machine.Spec.Network
	}
	return settings
}

// Of returns a host's record, which is empty if it has none.
func Of(host *infrav1.PhysicalHost) (record Record) {
	if text, ok := host.Annotations[infrav1.NetworkAnnotation]; !ok || json.Unmarshal([]byte(text), &record) != nil {
		return Record{}
	}
	return record
}

// Store puts the record on a host in memory. One with nothing to remember is removed.
func (r Record) Store(host *infrav1.PhysicalHost) {
	if r.Empty() && len(r.Addresses) == 0 {
		delete(host.Annotations, infrav1.NetworkAnnotation)
		return
	}
	text, _ := json.Marshal(r) // It holds only texts, numbers and booleans.
	metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.NetworkAnnotation, string(text))
}

// Current reports whether the settings are those of the machine that has claimed the host.
func (s Settings) Current(host *infrav1.PhysicalHost) bool {
	return s.Machine != "" && s.Machine == host.ConsumerName()
}

// Empty reports whether the settings ask for nothing but the default, DHCP on the NIC that boots.
func (s Settings) Empty() bool { return s.StaticIP == "" && s.Network == nil }

// Wants lists the addresses that the settings call for on a host, in the order of the template.
func (s Settings) Wants(host string) (wants []Want) {
	taken := map[infrav1.PoolReference]int{}
	for _, nic := range interfaces(s.Network) {
		for _, address := range nic.Addresses {
			want := Want{Interface: nic.Name}
			if pool := address.FromPool; pool != nil {
				want.Pool, want.Claim = *pool, claimName(host, *pool, taken[*pool])
				taken[*pool]++
			} else {
				want.Fixed, _ = netip.ParsePrefix(string(address.Address)) // The CRD has checked it.
			}
			wants = append(wants, want)
		}
	}
	if static, err := staticip.Parse(s.StaticIP); err == nil {
		wants = append(wants, Want{Fixed: static.Address})
	}
	return wants
}

// claimName does not depend on the machine. So the host's next machine takes over an address
// that is still on its disk, and a pool needs no more addresses than there are hosts.
func claimName(host string, pool infrav1.PoolReference, ordinal int) string {
	// With the hash it fits in a label, where an IPAM provider may put it.
	const maxReadable = 52
	readable := host + "-" + pool.Name
	sum := sha256.Sum256(fmt.Appendln(nil, host, pool.APIGroup, pool.Kind, pool.Name, ordinal))
	return fmt.Sprintf("%s-%x", strings.TrimRight(readable[:min(len(readable), maxReadable)], ".-"), sum[:5])
}

// Find returns the address that the host holds for a want.
func (r Record) Find(want Want) (Address, bool) {
	for _, held := range slices.Backward(r.Addresses) {
		if held.Claim == want.Claim && (want.Claim != "" || held.Address == want.Fixed) {
			return held, true
		}
	}
	return Address{}, false
}

// Used returns the held addresses that the settings call for.
func (r Record) Used(host string) (used []Address) {
	for _, want := range r.Wants(host) {
		if held, ok := r.Find(want); ok && !slices.Contains(used, held) {
			used = append(used, held)
		}
	}
	return used
}

// interfaces lists the ethernets, the bonds and the VLANs, in that order.
func interfaces(network *infrav1.Network) (all []infrav1.Interface) {
	if network == nil {
		return nil
	}
	for _, ethernet := range network.Ethernets {
		all = append(all, ethernet.Interface)
	}
	for _, bond := range network.Bonds {
		all = append(all, bond.Interface)
	}
	for _, vlan := range network.VLANs {
		all = append(all, vlan.Interface)
	}
	return all
}
