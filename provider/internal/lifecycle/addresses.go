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

func machineAddresses(ips []netip.Addr) []clusterv1.MachineAddress {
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

// reportedAddresses are those of the report, which may carry a prefix length.
func reportedAddresses(report *infrav1.InspectionReport) []clusterv1.MachineAddress {
	if report == nil {
		return nil
	}
	var ips []netip.Addr
	for _, nic := range report.NICs {
		for _, text := range nic.IPAddresses {
			text, _, _ = strings.Cut(text, "/")
			if ip, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil {
				ips = append(ips, ip)
			}
		}
	}
	return machineAddresses(ips)
}
