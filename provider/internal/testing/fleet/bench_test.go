package fleet

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

// Each benchmark is one run with a control plane and a manager of its own, so
// -benchtime must be 1x. docs/develop/performance.md explains them.

var (
	fleetSize = flag.Int("hosts", 1000, "the size of the large fleet; the small one is a tenth of it, and the huge one five times it")
	settled   = flag.Duration("settled", manager.DefaultOptions().BMCPollInterval, "how long a settled fleet is watched")
)

func once(b *testing.B) {
	if b.N != 1 {
		b.Fatal("run this with -benchtime 1x; -count repeats it")
	}
	b.ReportMetric(0, "ns/op")
	runtime.GC()
}

// BenchmarkOneHost provisions hosts one after another, each with the manager idle.
func BenchmarkOneHost(b *testing.B) {
	once(b)
	const runs = 10
	s := newTestEnv(b, runs)
	r := s.start()
	s.enroll()
	r.awaitQuiet()
	var total, slowest time.Duration
	start := time.Now()
	for i := range runs {
		took := s.timeUntil(&infrav1.Beskar7MachineList{}, i+1, s.isProvisioned, func() { s.createMachines(i, i+1) })
		total, slowest = total+took, max(slowest, took)
		r.awaitQuiet()
	}
	b.ReportMetric(total.Seconds()/runs, "provision-s")
	b.ReportMetric(slowest.Seconds(), "slowest-s")
	reportRequests(b, r.requests(start), runs)
}

func reportRequests(b *testing.B, requests []request, hosts int) {
	for unit, fits := range map[string]func(request) bool{
		"writes/host":  func(r request) bool { return r.isWrite() && !r.isEvent() },
		"refused/host": func(r request) bool { return r.isWrite() && r.Status >= http.StatusBadRequest },
		"events/host":  request.isEvent,
		"reads/host":   func(r request) bool { return r.Method == http.MethodGet },
	} {
		b.ReportMetric(count(requests, fits)/float64(hosts), unit)
	}
	if testing.Verbose() {
		kinds := map[string]float64{}
		for _, r := range requests {
			parts := strings.Split(r.Path, "/namespaces/default/")
			parts = append(strings.Split(parts[len(parts)-1], "/"), "", "")
			kinds[fmt.Sprint(r.Method, " ", parts[0], " ", parts[2], " ", r.Status)] += 1 / float64(hosts)
		}
		for _, kind := range slices.Sorted(maps.Keys(kinds)) {
			b.Logf("%6.2f %s", kinds[kind], kind)
		}
	}
}

// BenchmarkFleet creates all hosts at once, and then as many machines.
func BenchmarkFleet(b *testing.B) {
	n := *fleetSize
	b.Run("small", func(b *testing.B) {
		s := newTestEnv(b, n/10)
		runFleet(b, s, 0)
		b.ReportMetric(s.release().Seconds(), "release-s")
	})

	var enrolment, provisioning []request
	b.Run("large", func(b *testing.B) {
		s := newTestEnv(b, n)
		enrolment, provisioning = runFleet(b, s, 0)
		if *settled > 0 {
			watchSettled(b, s.replicas[0])
		}
		b.ReportMetric(s.release().Seconds(), "release-s")
	})
	b.Run("replay", func(b *testing.B) {
		once(b)
		require.NotEmpty(b, provisioning, "there is nothing to replay; run Fleet/large too")
		s := newTestEnv(b, n)
		s.createHosts()
		s.replay(s.env.ManagerConfig, enrolment)
		start, used := time.Now(), controlPlaneCPU(b)
		s.createMachines(0, n)
		b.ReportMetric((time.Since(start) + s.replay(s.env.ManagerConfig, provisioning)).Seconds(), "provision-s")
		b.ReportMetric((controlPlaneCPU(b) - used).Seconds(), "kubernetes-cpu-s")
	})
	b.Run("huge", func(b *testing.B) { runTakeover(b, 5*n) })
	b.Run("hung", func(b *testing.B) { runFleet(b, newTestEnv(b, n), 10) })
	b.Run("cluttered", func(b *testing.B) {
		s := newTestEnv(b, n)
		s.clutter(5 * n)
		runFleet(b, s, 0)
	})
}

// runTakeover provisions n hosts, and then has a new leader take them over, with one more to provision.
func runTakeover(b *testing.B, n int) {
	s := newTestEnv(b, n+1)
	last := s.owners[n]
	s.owners = s.owners[:n]
	runFleet(b, s, 0)

	s.owners = append(s.owners, last)
	old, next := s.replicas[0], s.start()
	began := time.Now()
	require.NoError(b, old.process.Signal(syscall.SIGTERM))
	require.NoError(b, old.wait())
	elected := s.awaitLease(began)
	s.timeUntil(&infrav1.Beskar7MachineList{}, 1, s.isProvisioned, func() { s.createMachines(n, n+1) }, client.MatchingFields{"metadata.name": last.Name})
	b.ReportMetric(time.Since(elected).Seconds(), "takeover-s")

	// A probe reads its host's credentials.
	require.Eventually(b, func() bool {
		return count(next.requests(began), func(r request) bool { return strings.HasSuffix(r.Path, "-bmc") }) > float64(n)
	}, timeout, 5*time.Second, "not every BMC has been probed")
	b.ReportMetric(time.Since(elected).Seconds(), "all-probed-s")
	next.awaitQuiet()
	machine := &infrav1.Beskar7Machine{}
	require.NoError(b, s.env.Client.Get(b.Context(), client.ObjectKeyFromObject(last), machine))
	b.ReportMetric(count(next.requests(began), func(r request) bool {
		text := r.Path + string(r.Body)
		isElection := r.isEvent() && strings.Contains(text, "LeaderElection")
		return r.isWrite() && !isElection && !strings.Contains(text, machine.Name) && !strings.Contains(text, machine.Status.Host)
	}), "other-writes")
	b.ReportMetric(next.peakMB(), "next-MB")
}

// runFleet hangs every hungEvery-th BMC, if that is not 0, once its host is Available.
// It returns the manager's requests.
func runFleet(b *testing.B, s *testEnv, hungEvery int) (enrolment, provisioning []request) {
	once(b)
	r := s.start()
	start := time.Now()
	b.ReportMetric(s.enroll().Seconds(), "enroll-s")
	r.awaitQuiet()
	enrolment = r.requests(start)

	healthy := len(s.owners)
	for i, v := range s.servers {
		if hungEvery > 0 && i%hungEvery == 0 {
			v.BMC.SetFault(fakebmc.Hang)
			healthy--
		}
	}
	start, used, theirs := time.Now(), r.cpu(), controlPlaneCPU(b)
	defer s.profileAPIServer(20)()
	took := s.provision(healthy)
	r.awaitQuiet()
	b.ReportMetric(took.Seconds(), "provision-s")
	b.ReportMetric(took.Seconds()*1000/float64(healthy), "ms/host")
	b.ReportMetric((r.cpu() - used).Seconds(), "manager-cpu-s")
	b.ReportMetric((controlPlaneCPU(b) - theirs).Seconds(), "kubernetes-cpu-s")
	b.ReportMetric(r.peakMB(), "manager-MB")
	provisioning = r.requests(start)
	reportRequests(b, provisioning, len(s.owners))
	return enrolment, provisioning
}

// watchSettled looks on for as long as it takes every BMC to be probed once.
func watchSettled(b *testing.B, r *replica) {
	start, used := time.Now(), r.cpu()
	time.Sleep(*settled)
	b.ReportMetric(100*(r.cpu()-used).Seconds()/time.Since(start).Seconds(), "settled-cpu-%")
	b.ReportMetric(count(r.requests(start), request.isWrite), "settled-writes")
}

// clutter adds n Secrets and n ConfigMaps of 10 KB that have nothing to do with the provider.
func (s *testEnv) clutter(n int) {
	data := map[string][]byte{"data": bytes.Repeat([]byte("0123456789"), 1000)}
	s.create(n, func(i int) client.Object {
		return &corev1.Secret{ObjectMeta: named(fmt.Sprint("other-", i)), Data: data}
	})
	s.create(n, func(i int) client.Object {
		return &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("other-", i)), BinaryData: data}
	})
}
