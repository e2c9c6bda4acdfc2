package machine

import (
	"context"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

// planReservation returns the reservation with which the host is released, or nil.
//
// nodeReuse counts on the machine's own template, and on the one that its group has now:
// a rollout may bring the field, and a ClusterClass deletes the old template at once.
func (p *pass) planReservation(ctx context.Context) (*placement.Reservation, error) {
	if !ownership.RunsOn(p.machine, p.host) {
		// The disks hold what they held before this machine.
		return placement.ReservationOf(p.host), nil
	}
	group, cache := placement.GroupOf(p.owner), p.placementCache()
	if group == (placement.Group{}) || p.cluster == nil {
		return nil, nil
	}
	reusing, err := cache.Reusing(ctx)
	if err != nil || len(reusing) == 0 {
		return nil, err
	}
	desired, err := placement.ReadDesired(ctx, p.client, p.machine.Namespace, group)
	if desired == nil || !reusing.HasAny(desired.Template, placement.TemplateOf(p.machine)) {
		return nil, err
	}
	members, err := cache.Members(ctx, group)
	if err != nil || !desired.NeedsReplacement(members, wire.ProviderID(p.host.Namespace, p.host.Name)) {
		return nil, err
	}
	reservation := &placement.Reservation{For: group, Cluster: p.cluster.Name, ClusterUID: p.cluster.UID, Host: p.host.UID}
	if mode := p.host.CleaningMode(); mode != installs.Narrower(mode, infrav1.CleaningOSDisk) {
		reservation.Erase = mode
	}
	return reservation, nil
}
