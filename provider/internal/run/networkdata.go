package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
	"github.com/beskar7-lab/beskar7/internal/staticip"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

var errNoNetworkData = errors.New("the OS was written without its network data, which the inspector never asked for; use one of contract 4.3 or later")

// NetworkData returns the network-config of the OS that a machine's run writes. It is nil if
// the inspector is to make the default. Store.Admit must have admitted the run.
func (s Store) NetworkData(ctx context.Context, r *Run) ([]byte, error) {
	record := network.Of(r.Host)
	switch {
	case r.Host.Spec.NetworkDataSecretRef != "":
		return network.ReadSecret(ctx, s.Client, r.Host)
	case r.Machine.Spec.Network == nil:
		return nil, nil
	case !record.Current(r.Host) || record.Network == nil || !record.Bound || !lifecycle.Reported(&r.Host.Status):
		return nil, &network.Refusal{Reason: infrav1.NetworkDataInvalidReason, Message: "the host lacks its report, or its addresses for spec.network"}
	}
	data, err := record.Render(r.Host)
	if err != nil {
		return nil, &network.Refusal{Reason: infrav1.NetworkDataInvalidReason, Message: err.Error()}
	}
	return data, nil
}

// MissesNetworkData reports whether the OS is being written by an inspector that has not fetched
// the network data that there are for it, and has not promised to.
func (r *Run) MissesNetworkData() bool {
	record, report := network.Of(r.Host), r.Host.Status.InspectionReport
	return r.Purpose == Provision && r.in(Writing|Interrupted) &&
		(r.Host.Spec.NetworkDataSecretRef != "" || record.Current(r.Host) && record.Network != nil) &&
		(report == nil || !slices.Contains(report.Features, wire.FeatureOSData)) && !r.Credentials.FetchedNetworkData()
}

// BootNetwork returns the network-config that a run's inspector should use if it cannot count
// on DHCP, or nil if DHCP is all there is. It is from the staticIP, or else the host's network
// data, or else the machine's network. A free host has the settings of its last machine until
// it has been erased.
//
// A server may never have sent a report, so the inspector picks the NICs, with netconfig.Config.Pick.
// The error is a *network.Refusal if it takes an operator to end it.
func (s Store) BootNetwork(ctx context.Context, r *Run) ([]byte, error) {
	host, record := r.Host, network.Of(r.Host)
	if !record.Bound || host.Spec.ConsumerRef != nil && !record.Current(host) {
		record = network.Record{}
	}
	static, notStatic := staticip.Parse(record.StaticIP)
	switch {
	case notStatic == nil:
		mac, _ := net.ParseMAC(cmp.Or(host.Spec.BootMACAddress, network.BootMAC(host))) // Without one, the first NIC is used.
		return netconfig.Default(mac, &static).Render(), nil
	case host.Spec.NetworkDataSecretRef != "":
		return s.bootNetworkFromSecret(ctx, host)
	case record.Network == nil:
		return nil, nil
	}
	config, err := record.Config(host.Name)
	if err != nil {
		return nil, &network.Refusal{Reason: infrav1.NetworkDataInvalidReason, Message: err.Error()}
	}
	return config.Render(), nil
}

// lastStaticIP returns the staticIP of a free host's last machine, while the host holds that address.
// An inspector that needed it to install needs it to erase too.
func lastStaticIP(host *infrav1.PhysicalHost) string {
	record := network.Of(host)
	if _, err := staticip.Parse(record.StaticIP); err != nil || !record.Bound {
		return ""
	}
	return record.StaticIP
}

func (s Store) bootNetworkFromSecret(ctx context.Context, host *infrav1.PhysicalHost) ([]byte, error) {
	data, err := network.ReadSecret(ctx, s.Client, host)
	if err != nil {
		return nil, err
	}
	switch _, err := netconfig.Parse(data); {
	case errors.Is(err, netconfig.ErrNotVersion2):
		// They are for the OS alone.
		return nil, nil
	case err != nil:
		// The parser's error may quote the Secret.
		return nil, &network.Refusal{Reason: infrav1.NetworkDataInvalidReason, Message: fmt.Sprintf(
			"the inspector cannot read the network-config in Secret %s; check it with netplan, or set staticIP", host.Spec.NetworkDataSecretRef)}
	}
	return data, nil
}
