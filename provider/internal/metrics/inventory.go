package metrics

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
)

// inventoryTimeout bounds the wait for a cache that is still filling.
const inventoryTimeout = 5 * time.Second

// unknown stands for the empty state of a host that has not been probed yet.
const unknown = "Unknown"

var (
	hostStates       = gauge(prefix+"physicalhost_states_total", "Hosts in each state. One that has not been probed yet is Unknown.", "state")
	hostAvailability = gauge(prefix+"physicalhost_availability", "The share of hosts that are Available, and neither in maintenance nor reserved, from 0 to 1.")
	hostMaintenance  = gauge(prefix+"physicalhost_maintenance_total", "Hosts in maintenance, claimed or not.")
	machinePhases    = gauge(prefix+"beskar7machine_states_total", "Beskar7Machines in each phase. One with no phase yet is Pending.", "phase")
	clusterStates    = gauge(prefix+"beskar7cluster_states_total", "Beskar7Clusters that are ready, and that are not.", "ready")
	clusterZones     = gauge(prefix+"beskar7cluster_failure_domains_total", "The failure domains of each Beskar7Cluster.", "cluster")

	// A namespace with any object of a kind has a series for each of these, so
	// that an alert sees a zero and not a gap.
	allStates = []infrav1.HostState{
		unknown, infrav1.StateAvailable, infrav1.StateInUse, infrav1.StateInspecting, infrav1.StateDeploying, infrav1.StateReady, infrav1.StateCleaning, infrav1.StateError,
	}
	allPhases = []infrav1.MachinePhase{
		infrav1.PhasePending, infrav1.PhaseInspecting, infrav1.PhaseProvisioning, infrav1.PhaseProvisioned, infrav1.PhaseFailed,
	}
)

// Inventory gives the gauges. It counts the objects in the cache at each scrape,
// so no value can drift or outlive its object. A manager runs it on the leader
// only, so that a sum over the replicas counts each object once.
type Inventory struct {
	Cache client.Reader
	Shard shard.Filter
}

// Start exports the gauges until ctx ends.
func (c *Inventory) Start(ctx context.Context) error {
	running.Store(c, nil)
	defer running.Delete(c)
	<-ctx.Done()
	return nil
}

// running holds an *Inventory for each manager of the process. The registry is
// global, and takes only one collector for a metric.
var running sync.Map

type collector struct{}

func init() { metrics.Registry.MustRegister(collector{}) }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{hostStates, hostAvailability, hostMaintenance, machinePhases, clusterStates, clusterZones} {
		out <- desc
	}
}

func (collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), inventoryTimeout)
	defer cancel()
	counts, hosts := count{}, map[string]float64{}
	for inventory := range running.Range {
		// Without a cache there are no gauges, but the other metrics are still served.
		_ = inventory.(*Inventory).count(ctx, counts, hosts)
	}
	for s, value := range counts {
		labels := []string{s.namespace, s.label}
		if s.desc == hostAvailability || s.desc == hostMaintenance {
			labels = labels[:1]
		}
		if s.desc == hostAvailability {
			value /= hosts[s.namespace]
		}
		out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, value, labels...)
	}
}

type series struct {
	desc             *prometheus.Desc
	namespace, label string
}

type count map[series]float64

// count also adds up all hosts of each namespace, in totals.
func (c *Inventory) count(ctx context.Context, counts count, totals map[string]float64) error {
	var (
		hosts    infrav1.PhysicalHostList
		machines infrav1.Beskar7MachineList
		clusters infrav1.Beskar7ClusterList
	)
	list := func(into client.ObjectList) error {
		return c.Cache.List(ctx, into, c.Shard, client.UnsafeDisableDeepCopy)
	}
	if err := errors.Join(list(&hosts), list(&machines), list(&clusters)); err != nil {
		return err
	}
	for i := range hosts.Items {
		host := &hosts.Items[i]
		countOne(counts, hostStates, host.Namespace, allStates, cmp.Or(host.Status.State, unknown))
		totals[host.Namespace]++
		_, reserved := host.Annotations[infrav1.NodeReuseAnnotation]
		countIf(counts, hostAvailability, host.Namespace, host.Status.State == infrav1.StateAvailable && !host.Spec.Maintenance && !reserved)
		countIf(counts, hostMaintenance, host.Namespace, host.Spec.Maintenance)
	}
	for i := range machines.Items {
		machine := &machines.Items[i]
		countOne(counts, machinePhases, machine.Namespace, allPhases, cmp.Or(machine.Status.Phase, infrav1.PhasePending))
	}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		countOne(counts, clusterStates, cluster.Namespace, []string{"true", "false"}, strconv.FormatBool(cluster.Status.Ready))
		counts[series{clusterZones, cluster.Namespace, cluster.Name}] = float64(len(cluster.Status.FailureDomains))
	}
	return nil
}

func countIf(counts count, desc *prometheus.Desc, namespace string, yes bool) {
	counts[series{desc: desc, namespace: namespace}] += 0
	if yes {
		counts[series{desc: desc, namespace: namespace}]++
	}
}

func countOne[T ~string](counts count, desc *prometheus.Desc, namespace string, all []T, value T) {
	for _, other := range all {
		counts[series{desc, namespace, string(other)}] += 0
	}
	counts[series{desc, namespace, string(value)}]++
}
