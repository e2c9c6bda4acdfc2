package placement

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestWhichHostMakesItsZoneOffered(t *testing.T) {
	type host = infrav1.PhysicalHost
	erasing := func(h *host) {
		h.Status.State = infrav1.StateCleaning
		ownership.StoreJob(h, ownership.NewJob(h, identity.Identity{}, infrav1.CleaningOSDisk, ""))
	}
	since := func(h *host, condition string, age time.Duration) {
		h.Status.Conditions = []metav1.Condition{{Type: condition, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(time.Now().Add(-age))}}
	}
	const bmc = infrav1.RedfishConnectionReadyCondition
	for name, tc := range map[string]struct {
		change  func(*host)
		offered bool
	}{
		"free":                      {func(*host) {}, true},
		"not probed yet":            {func(h *host) { h.Status.State = "" }, true},
		"being released":            {func(h *host) { fixture.Claim(h, fixture.Machine("ns", "deleted")) }, true},
		"being erased":              {erasing, true},
		"its BMC has just gone":     {func(h *host) { erasing(h); since(h, bmc, time.Minute) }, true},
		"its BMC has long gone":     {func(h *host) { erasing(h); since(h, bmc, time.Hour) }, false},
		"its erase never starts":    {func(h *host) { erasing(h); since(h, infrav1.HostCleanedCondition, time.Hour) }, false},
		"its BMC has not restarted": {func(h *host) { erasing(h); since(h, bmc, 4*time.Minute) }, false},
		"idle with no BMC":          {func(h *host) { since(h, bmc, time.Minute) }, false},
		"in Error":                  {func(h *host) { h.Status.State = infrav1.StateError }, false},
		"claimed":                   {func(h *host) { fixture.Claim(h, fixture.Machine("ns", "worker")) }, false},
		"in maintenance":            {func(h *host) { h.Spec.Maintenance = true }, false},
		"running":                   {func(h *host) { h.Status.ObservedPowerState = "On" }, false},
		"of another pool":           {func(h *host) { h.Labels["pool"] = "workers" }, false},
		"reserved for the others":   {(&Reservation{For: Group{Kind: "MachineDeployment", Name: "cp"}}).Store, false},
		"its last run failed":       {func(h *host) { h.Annotations = map[string]string{infrav1.LastRunFailedAnnotation: "x"} }, false},
		"too small":                 {func(h *host) { h.Status.InspectionReport = &infrav1.InspectionReport{Report: wire.Report{}} }, false},
	} {
		s := newSite(t, 0, 1, 1)
		s.Selector, _ = labels.Parse("pool!=workers")
		s.Hardware, s.Releasing = &infrav1.HardwareRequirements{MinCPUCores: 1}, sets.New("deleted")
		tc.change(&s.Hosts[0])
		want := []clusterv1.FailureDomain{{Name: "a", ControlPlane: &tc.offered}, {Name: "b", ControlPlane: new(true)}}
		assert.Equal(t, want, s.FailureDomains(&Desired{Replicas: 3}), name)
	}
}

func TestNoZoneIsOfferedIfOnlyAHostWithoutOneIsFree(t *testing.T) {
	s := newSite(t, 0, 2)
	s.Hosts[0].Spec.Maintenance, s.Hosts[1].Labels = true, nil
	assert.Equal(t, []clusterv1.FailureDomain{{Name: "a", ControlPlane: new(false)}}, s.FailureDomains(&Desired{Replicas: 1}))
}

func TestAHostWhoseRunHasFailedComesAfterAllZones(t *testing.T) {
	s, member := newSite(t, 0, 1, 1), &clusterv1.Machine{Spec: clusterv1.MachineSpec{FailureDomain: "a"}}
	s.Hosts[0].Annotations = map[string]string{infrav1.LastRunFailedAnnotation: infrav1.InspectionTimedOutReason}
	assert.Equal(t, [][]*infrav1.PhysicalHost{{&s.Hosts[1]}, {&s.Hosts[0]}}, s.ByZone(member))

	s.Hosts[1].Spec.Maintenance = true
	want := []clusterv1.FailureDomain{{Name: "a", ControlPlane: new(true)}, {Name: "b", ControlPlane: new(false)}}
	assert.Equal(t, want, s.FailureDomains(&Desired{Replicas: 1}))
}

func TestThereAreNoMoreFailureDomainsThanAClusterTakes(t *testing.T) {
	s := newSite(t, 0, 101)
	for i := range s.Hosts {
		s.Hosts[i].Labels[infrav1.ZoneLabel] = fmt.Sprintf("rack-%03d", i)
	}
	domains := s.FailureDomains(nil)
	require.Len(t, domains, 100)
	assert.Equal(t, "rack-099", domains[99].Name)

	s.Hosts[0].Spec.Maintenance = true
	assert.Equal(t, "rack-100", s.FailureDomains(nil)[99].Name, "a zone with no host to offer is the first to go")
}

func BenchmarkFailureDomains(b *testing.B) {
	s := &Survey{Group: controlPlane, Selector: labels.Everything()}
	for i := range 5000 {
		host := fixture.Host("ns", fmt.Sprint(i))
		host.Labels, host.Spec.Maintenance = map[string]string{infrav1.ZoneLabel: fmt.Sprint(i % 50)}, true
		s.Hosts = append(s.Hosts, *host)
	}
	for b.Loop() {
		s.FailureDomains(&Desired{Replicas: 3})
	}
}
