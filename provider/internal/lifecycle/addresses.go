package lifecycle

import (
	"net/netip"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// maxAddresses keeps a host's list within what a Cluster API Machine takes.
const maxAddresses = 64

// reach ranks addresses by how useful they are for getting to a server.
type reach int

const (
	noAddress reach = iota
	// unusable are link-local addresses above all, such as that of the USB
	// interface between a server and its BMC.
	unusable
	loopback
	routable
)

func reachOf(ip netip.Addr) reach {
	switch {
	case ip.IsGlobalUnicast():
		return routable
	case ip.IsLoopback():
		return loopback
	}
	return unusable
}

// listAddresses takes the addresses that the BMC lists.
func (h host) listAddresses(ips []netip.Addr) {
	s := h.status
	s.Addresses, s.HardwareDetails.IPAddresses = MachineAddresses(ips), nil
	for _, address := range s.Addresses {
		s.HardwareDetails.IPAddresses = append(s.HardwareDetails.IPAddresses, address.Address)
	}
}

// keepListedAddresses is for a BMC that does not say what it lists now. Only a
// claimed server is taken to have its addresses still: those of a free one may
// have been leased to another.
func (h host) keepListedAddresses(last []string) {
	if !h.in.Claimed {
		last = nil
	}
	h.status.HardwareDetails.IPAddresses = last
}

// dropReportedAddresses goes back to the BMC's addresses, if the host has those of its report.
func (h host) dropReportedAddresses() {
	s := h.status
	reported := MachineAddresses(reportedIPs(s.InspectionReport))
	if !slices.ContainsFunc(s.Addresses, func(a clusterv1.MachineAddress) bool { return !slices.Contains(reported, a) }) {
		s.Addresses = MachineAddresses(parseIPs(s.HardwareDetails.IPAddresses...))
	}
}

// preferReportedAddresses takes those of the report that are of more use than any that the host has.
func (h host) preferReportedAddresses() {
	s, best := h.status, noAddress
	for _, address := range s.Addresses {
		for _, ip := range parseIPs(address.Address) {
			best = max(best, reachOf(ip))
		}
	}
	better := slices.DeleteFunc(reportedIPs(s.InspectionReport), func(ip netip.Addr) bool { return reachOf(ip) <= best })
	if addresses := MachineAddresses(better); len(addresses) > 0 {
		s.Addresses = addresses
	}
}

// MachineAddresses gives IP addresses their types, and drops those that repeat.
func MachineAddresses(ips []netip.Addr) []clusterv1.MachineAddress {
	var addresses []clusterv1.MachineAddress
	for _, ip := range ips {
		ip = ip.Unmap().WithZone("")
		address := clusterv1.MachineAddress{Type: clusterv1.MachineExternalIP, Address: ip.String()}
		if ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast() {
			address.Type = clusterv1.MachineInternalIP
		}
		if !ip.IsUnspecified() && len(addresses) < maxAddresses && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func reportedIPs(report *infrav1.InspectionReport) []netip.Addr {
	if report == nil {
		return nil
	}
	var ips []netip.Addr
	for _, nic := range report.NICs {
		ips = append(ips, parseIPs(nic.IPAddresses...)...)
	}
	return ips
}

// parseIPs reads addresses that may carry a prefix length, and skips other text.
func parseIPs(texts ...string) []netip.Addr {
	var ips []netip.Addr
	for _, text := range texts {
		text, _, _ = strings.Cut(text, "/")
		if ip, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}
