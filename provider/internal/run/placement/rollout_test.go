package placement

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/collections"
	"sigs.k8s.io/cluster-api/util/failuredomains"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

var controlPlane = Group{APIGroup: controlPlaneAPIGroup, Kind: "KubeadmControlPlane", Name: "cp"}

// site plays a KubeadmControlPlane, with Cluster API's own functions, and its machines.
type site struct {
	Survey
	Desired

	t      *testing.T
	ctx    context.Context
	random *rand.Rand
	// offered is what the control plane last saw.
	offered []clusterv1.FailureDomain
	made    int64
	// moved counts the Machines that got a host in another zone than they were given.
	moved int
}

func newSite(t *testing.T, seed uint64, hostsByZone ...int) *site {
	s := &site{t: t, ctx: logr.NewContext(t.Context(), logr.Discard()), random: rand.New(rand.NewPCG(seed, 0))}
	s.Survey.Cluster, s.Group, s.Selector = &clusterv1.Cluster{}, controlPlane, labels.Everything()
	for zone, count := range hostsByZone {
		for i := range count {
			host := fixture.Host("ns", fmt.Sprintf("%c%d", 'a'+zone, i))
			host.Labels, host.Status.State = map[string]string{infrav1.ZoneLabel: host.Name[:1]}, infrav1.StateAvailable
			s.Hosts = append(s.Hosts, *host)
		}
	}
	return s
}

func (s *site) publish() {
	s.offered = slices.DeleteFunc(s.FailureDomains(&s.Desired), func(d clusterv1.FailureDomain) bool { return !*d.ControlPlane })
}

func (s *site) machines(filters ...collections.Func) collections.Machines {
	return collections.FromMachineList(&clusterv1.MachineList{Items: s.Members}).Filter(filters...)
}

// among breaks a tie by the seed, where pick would by the order of a map.
func (s *site) among(pick func([]clusterv1.FailureDomain) string, alike func(a, b string) bool) string {
	first := pick(s.offered)
	if first == "" {
		return ""
	}
	tied := slices.DeleteFunc(slices.Clone(s.offered), func(d clusterv1.FailureDomain) bool { return !alike(d.Name, first) })
	return tied[s.random.IntN(len(tied))].Name
}

// tied reports whether two zones have as many Machines, and as many of some.
func (s *site) tied(some collections.Machines) func(a, b string) bool {
	return func(a, b string) bool {
		inA, inB := collections.InFailureDomains(a), collections.InFailureDomains(b)
		return len(s.machines(inA)) == len(s.machines(inB)) && len(some.Filter(inA)) == len(some.Filter(inB))
	}
}

func (s *site) scaleUp() {
	s.made++
	m := fixture.Owner("ns", fmt.Sprint("m", s.made), "c")
	m.CreationTimestamp = metav1.Unix(s.made, 0)
	m.OwnerReferences = []metav1.OwnerReference{{APIVersion: controlPlaneAPIGroup + "/v1beta2", Kind: s.Group.Kind, Name: s.Group.Name, Controller: new(true)}}
	m.Spec.FailureDomain = s.among(func(offered []clusterv1.FailureDomain) string {
		return failuredomains.PickFewest(s.ctx, offered, s.machines(), s.machines(current))
	}, s.tied(s.machines(current)))
	require.NotEmpty(s.t, m.Spec.FailureDomain)
	s.Members = append(s.Members, *m)
	m = &s.Members[len(s.Members)-1]

	hosts, _ := s.Kept(m)
	if len(hosts) == 0 {
		byZone := s.ByZone(m)
		require.NotEmpty(s.t, byZone, "the rollout has stalled")
		hosts = byZone[0]
	}
	host := hosts[0]
	if zone := host.Labels[infrav1.ZoneLabel]; zone != m.Spec.FailureDomain {
		m.Spec.FailureDomain = zone
		s.moved++
	}
	ownership.StoreJob(host, nil)
	fixture.Claim(host, fixture.Machine("ns", m.Name))
	m.Spec.ProviderID = wire.ProviderID("ns", host.Name)
	s.publish()
}

// scaleDown ends with the host still being erased. The control plane may have seen that, or only the Machine's deletion.
func (s *site) scaleDown() {
	eligible := s.machines(collections.Not(current))
	if len(eligible) == 0 {
		eligible = s.machines()
	}
	var names []string
	for _, domain := range s.offered {
		names = append(names, domain.Name)
	}
	victim := eligible.Filter(collections.Not(collections.InFailureDomains(names...))).Oldest()
	if victim == nil {
		victim = eligible.Filter(collections.InFailureDomains(s.among(func(offered []clusterv1.FailureDomain) string {
			return failuredomains.PickMost(s.ctx, offered, s.machines(), eligible)
		}, s.tied(eligible)))).Oldest()
	}
	name := victim.Name
	named := func(m clusterv1.Machine) bool { return m.Name == name }
	s.Members[slices.IndexFunc(s.Members, named)].DeletionTimestamp = new(metav1.Now())
	s.publish()

	s.Members = slices.DeleteFunc(s.Members, named)
	host := &s.Hosts[slices.IndexFunc(s.Hosts, func(h infrav1.PhysicalHost) bool { return h.ConsumerName() == name })]
	host.Spec.ConsumerRef = nil
	ownership.StoreJob(host, ownership.NewJob(host, identity.Identity{}, infrav1.CleaningOSDisk, ""))
	var reservation *Reservation
	if s.Reuse && s.NeedsReplacement(s.Members, "") {
		reservation = &Reservation{For: s.Group}
	}
	if reservation.Store(host); s.random.IntN(2) == 0 {
		s.publish()
	}
}

// scale takes its first step, like rollOut, before the zones can follow the new spec.
func (s *site) scale(replicas int) {
	s.publish()
	for s.Replicas = replicas; len(s.Members) != replicas; {
		if len(s.Members) < replicas {
			s.scaleUp()
		} else {
			s.scaleDown()
		}
	}
}

func (s *site) rollOut() {
	s.publish()
	for i := range s.Members {
		s.Members[i].Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineUpToDateCondition, Status: metav1.ConditionFalse}}
	}
	for step := 0; len(s.machines(current)) != s.Replicas || len(s.Members) != s.Replicas; step++ {
		before := s.moved
		if len(s.Members) < s.Replicas+s.MaxSurge {
			s.scaleUp()
		} else {
			s.scaleDown()
		}
		require.True(s.t, step == 0 || s.moved == before, "step %d was offered a zone with no host", step)
	}
}

// take has a worker or maintenance take any free host.
func (s *site) take() {
	for {
		host := &s.Hosts[s.random.IntN(len(s.Hosts))]
		if host.Spec.ConsumerRef != nil || host.Spec.Maintenance {
			continue
		}
		if host.Spec.Maintenance = s.random.IntN(2) == 0; !host.Spec.Maintenance {
			fixture.Claim(host, fixture.Machine("ns", "worker"))
		}
		return
	}
}

// requireSpread fails if any zone has two Machines more than one in which there is a host to be had.
func (s *site) requireSpread() {
	count := map[string]int{}
	for _, m := range s.Members {
		count[m.Spec.FailureDomain]++
	}
	most := slices.Max(slices.Collect(maps.Values(count)))
	for _, host := range s.Hosts {
		if host.Spec.ConsumerRef == nil && !host.Spec.Maintenance {
			require.LessOrEqual(s.t, most-count[host.Labels[infrav1.ZoneLabel]], 1, "the zones have %v, and %s is free", count, host.Name)
		}
	}
}

func (s *site) providerIDs() (ids []string) {
	for _, m := range s.Members {
		ids = append(ids, m.Spec.ProviderID)
	}
	return ids
}

func TestSixHostsUpgradeThreeControlPlaneMachinesBesideAWorker(t *testing.T) {
	for _, layout := range [][]int{{2, 2, 2}, {3, 3}} {
		for seed := range uint64(50) {
			s := newSite(t, seed, layout...)
			s.MaxSurge = 1
			s.scale(3)
			s.take()
			s.rollOut()
			for zone := range layout {
				assert.NotEmpty(t, s.machines(collections.InFailureDomains(string(rune('a'+zone)))), "%v, seed %d", layout, seed)
			}
		}
	}
}

func TestAControlPlaneStaysSpreadThroughItsLife(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 1))
		layout, total := make([]int, 1+random.IntN(4)), 0
		for i := range layout {
			layout[i] = 1 + random.IntN(4)
			total += layout[i]
		}
		replicas, surge, reuse := 1+2*random.IntN(3), random.IntN(2), random.IntN(2) == 0
		if total < replicas+surge {
			continue
		}
		ok := t.Run(fmt.Sprintf("seed %d, hosts %v, replicas %d, surge %d, reuse %t", seed, layout, replicas, surge, reuse), func(t *testing.T) {
			s := newSite(t, seed, layout...)
			s.MaxSurge, s.Reuse = surge, reuse
			taken := random.IntN(total - replicas - surge + 1)
			early := random.IntN(taken + 1)
			for range early {
				s.take()
			}
			s.scale(max(1, replicas-2))
			s.scale(replicas)
			for range taken - early {
				s.take()
			}
			s.requireSpread()
			for range 2 {
				before := s.providerIDs()
				s.rollOut()
				s.requireSpread()
				lost := slices.DeleteFunc(before, func(id string) bool { return slices.Contains(s.providerIDs(), id) })
				require.True(t, !reuse || len(lost) <= surge, "%v were not reused", lost)
			}
			s.scale(max(1, replicas-2))
			s.requireSpread()
		})
		require.True(t, ok)
	}
}
