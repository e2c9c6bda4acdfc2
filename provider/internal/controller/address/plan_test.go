package address

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

type change = func(*infrav1.PhysicalHost)

func writtenTo(disks ...string) change {
	return func(h *infrav1.PhysicalHost) {
		installs.Edit(h, func(r *installs.Record) {
			for _, name := range disks {
				r.Installs = append(r.Installs, installs.Install{Install: wire.Install{Disk: &wire.Disk{Name: name}}})
			}
		})
	}
}

// claimedIn gives the host a machine that wants no address.
func claimedIn(state infrav1.HostState) change {
	return func(h *infrav1.PhysicalHost) {
		h.Spec.ConsumerRef = &corev1.ObjectReference{APIVersion: infrav1.GroupVersion.String(), Kind: infrav1.Beskar7MachineKind, Name: "next"}
		record := network.Of(h)
		record.Settings, h.Status.State = network.Settings{Machine: "next"}, state
		record.Store(h)
	}
}

func TestWhenAnAddressGoesBack(t *testing.T) {
	const given = "192.0.2.10/24"
	vouched := func(h *infrav1.PhysicalHost) { h.Annotations[infrav1.ReleaseAddressesAnnotation] = "true" }
	forgotten := func(h *infrav1.PhysicalHost) { delete(h.Annotations, infrav1.NetworkAnnotation) }
	booted := func(h *infrav1.PhysicalHost) { ownership.StoreJob(h, &ownership.Job{StartedAt: new(metav1.Now())}) }
	erased := func(h *infrav1.PhysicalHost) {
		installs.Edit(h, func(r *installs.Record) { r.Outcome = &lifecycle.Condition{Reason: infrav1.HostCleanedReason} })
	}
	for name, c := range map[string]struct {
		changes []change
		back    bool
	}{
		"nothing on the disk, and off": {back: true},
		"not erased":                   {changes: []change{writtenTo("sda")}},
		"running":                      {changes: []change{func(h *infrav1.PhysicalHost) { h.Status.ObservedPowerState = "On" }}},
		"the BMC is down":              {changes: []change{func(h *infrav1.PhysicalHost) { h.Status.Conditions[0].Status = metav1.ConditionFalse }}},
		"the status is of the claim":   {changes: []change{func(h *infrav1.PhysicalHost) { h.Generation++ }}},
		"a power-off is owed":          {changes: []change{func(h *infrav1.PhysicalHost) { ownership.RecordRelease(h, identity.Identity{}, ownership.OwesShutdown) }}},
		"booted for a job":             {changes: []change{booted}},
		"applied again":                {changes: []change{forgotten}},
		"applied again, and erased":    {changes: []change{forgotten, erased}, back: true},

		"being overwritten":               {changes: []change{writtenTo("sda", "sda"), claimedIn(infrav1.StateDeploying)}},
		"overwritten":                     {changes: []change{writtenTo("sda", "sda"), claimedIn(infrav1.StateReady)}, back: true},
		"the next OS is on another disk":  {changes: []change{writtenTo("sda", "sdb"), claimedIn(infrav1.StateReady)}},
		"a live node's record is lost":    {changes: []change{claimedIn(infrav1.StateReady), forgotten}},
		"vouched for, but a live node's":  {changes: []change{claimedIn(infrav1.StateReady), forgotten, vouched}},
		"vouched for":                     {changes: []change{writtenTo("sda"), vouched}, back: true},
		"vouched for, but booted with it": {changes: []change{booted, vouched}},
	} {
		host := &infrav1.PhysicalHost{Status: infrav1.PhysicalHostStatus{
			State: infrav1.StateAvailable, ObservedPowerState: "Off",
			Conditions: []metav1.Condition{{Type: infrav1.RedfishConnectionReadyCondition, Status: metav1.ConditionTrue}},
		}}
		network.Record{
			Settings: network.Settings{Machine: "last"}, Bound: true, Addresses: []network.Address{{Claim: "c", Address: netip.MustParsePrefix(given)}},
		}.Store(host)
		for _, change := range c.changes {
			change(host)
		}
		p := makePlan(host, []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: "c", Annotations: map[string]string{infrav1.ClaimAddressAnnotation: given}}}})
		assert.Equal(t, c.back, len(p.drop) == 1, name)
		assert.Equal(t, c.back, len(p.record.Addresses) == 0, name)
	}
}
