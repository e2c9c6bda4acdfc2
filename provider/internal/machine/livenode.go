package machine

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/credentials"
)

// runsLiveNode says why a host may be running the node of another machine, if it may.
func (p *pass) runsLiveNode(ctx context.Context, host *infrav1.PhysicalHost) (string, error) {
	if resident, err := p.hasResident(ctx, host); resident != "" || err != nil {
		return resident, err
	}
	return p.duplicatesLiveHost(ctx, host)
}

// hasResident says so if the provider ID of another machine names the host. One
// that was deleted and applied again has lost its claim, but not that node.
func (p *pass) hasResident(ctx context.Context, host *infrav1.PhysicalHost) (string, error) {
	var residents infrav1.Beskar7MachineList
	err := p.lookUp(ctx, &residents, host.Namespace, machinesByProviderID, wire.ProviderID(host.Namespace, host.Name))
	for i := range residents.Items {
		if name := residents.Items[i].Name; name != p.machine.Name {
			return fmt.Sprintf("Host %s still runs the node of machine %s", host.Name, name), nil
		}
	}
	return "", err
}

// duplicatesLiveHost says so if a provisioned host has the same address, as one
// does after a manifest was copied in haste. It cannot tell that two names or
// addresses lead to one BMC.
func (p *pass) duplicatesLiveHost(ctx context.Context, host *infrav1.PhysicalHost) (string, error) {
	service, system := bmcOf(host)
	var live infrav1.PhysicalHostList
	if err := p.lookUp(ctx, &live, host.Namespace, hostsReadyByBMC, service); err != nil {
		return "", err
	}
	for i := range live.Items {
		other := &live.Items[i]
		if _, its := bmcOf(other); other.Name != host.Name && (its == system || its == "" || system == "") {
			return fmt.Sprintf("Host %[1]s has the BMC address of host %[2]s, which runs a node. Correct or delete %[1]s", host.Name, other.Name), nil
		}
	}
	return "", nil
}

func bmcIfReady(host *infrav1.PhysicalHost) []string {
	if host.Status.State != infrav1.StateReady || host.Spec.ConsumerRef == nil {
		return nil
	}
	service, _ := bmcOf(host)
	return []string{service}
}

// bmcOf splits a host's address in a form that can be compared. The system is
// empty where the address picks none.
func bmcOf(host *infrav1.PhysicalHost) (service, system string) {
	address := strings.ToLower(strings.TrimSpace(host.Spec.RedfishConnection.Address))
	u, err := url.Parse(address)
	if err != nil {
		return address, ""
	}
	prefix, rest, _ := strings.Cut(strings.TrimRight(u.Path, "/"), "/redfish/v1")
	_, system, _ = strings.Cut(rest, "/systems/")
	return strings.TrimPrefix(credentials.Origin(u), u.Scheme) + prefix, system
}
