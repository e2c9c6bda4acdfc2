package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// fakeLab is a lab of three hosts in memory. Its provider boots a machine's OS at
// once, and leaves a released server running.
type fakeLab struct {
	t *testing.T
	// cluster is its own access. The runner's goes through intercept.
	cluster   client.WithWatch
	intercept interceptor.Funcs
	// on gets each request first, as its line in changes, and may fail it.
	on   func(ctx context.Context, line string) error
	exec func(context.Context, lab.Command) (int, error)
	// ctx ends with interrupt, as on Ctrl-C.
	ctx       context.Context
	interrupt func()

	mu      sync.Mutex
	name    string
	hosts   map[string]*lab.Host
	servers map[string]control.ServerState
	faults  []fault.Fault
	flags   []string
	events  []journal.Event
	// machines are those that were asked for, and changes the requests that were carried out.
	machines map[string]lab.Machine
	changes  []string
	// asked is the last cluster that was asked for.
	asked lab.Cluster
	site  fakeSite
	shown []string
}

var (
	named     = labclient.Named
	hostNames = []string{"host-0", "host-1", "host-2"}
	errCtrlC  = errors.New("interrupted")
	errBroken = errors.New("out of order")
)

func newFake(t *testing.T) *fakeLab {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), infrav1.AddToScheme(scheme)))
	for _, kind := range []schema.GroupVersionKind{
		{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2", Kind: "KubeadmControlPlane"},
		{Group: "bootstrap.cluster.x-k8s.io", Version: "v1beta2", Kind: "KubeadmConfigTemplate"},
	} {
		scheme.AddKnownTypeWithName(kind, &unstructured.Unstructured{})
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	f := &fakeLab{
		t: t, ctx: ctx, interrupt: func() { cancel(errCtrlC) }, name: lab.DefaultName,
		cluster: fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).Build(),
		on:      func(context.Context, string) error { return nil },
		hosts:   map[string]*lab.Host{}, servers: map[string]control.ServerState{}, machines: map[string]lab.Machine{},
	}
	for _, name := range hostNames {
		f.hosts[name] = &lab.Host{Name: name, State: "Available", Power: journal.Off, Cluster: lab.MgmtCluster}
	}
	return f
}

// simulate runs a test on a fake lab, in fake time.
func simulate(t *testing.T, name string, test func(*testing.T, *fakeLab)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newFake(t)) }) })
}

// load reads a scenario whose first step is on line 2.
func load(t *testing.T, name string, steps ...string) scenario.Scenario {
	path := filepath.Join(t.TempDir(), name+".yaml")
	require.NoError(t, os.WriteFile(path, []byte("steps:\n- "+strings.Join(steps, "\n- ")), 0o600))
	s, err := scenario.Load(path, hostNames)
	require.NoError(t, err)
	s.Source = name + ".yaml"
	return s
}

func (f *fakeLab) run(steps ...string) report.Scenario {
	return f.runAll(1, load(f.t, "mine", steps...))[0]
}

func (f *fakeLab) open() *Lab {
	return &Lab{client: &labclient.Client{Lab: f, Kube: interceptor.NewClient(f.cluster, f.intercept), Send: f.send, Dial: f.dial}}
}

func (f *fakeLab) runAll(parallel int, scenarios ...scenario.Scenario) []report.Scenario {
	l := f.open()
	return l.Run(f.ctx, scenarios, parallel, func(event progress.Event) {
		line := string(event.Kind) + " " + event.Text
		f.do(func() { f.shown = append(f.shown, line) })
		_ = f.on(f.ctx, line)
	})
}

func (f *fakeLab) do(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// when acts at the first request or shown line that starts with prefix.
func (f *fakeLab) when(prefix string, act func()) {
	once, rest := sync.OnceFunc(func() { f.do(act) }), f.on
	f.on = func(ctx context.Context, line string) error {
		if strings.HasPrefix(line, prefix) {
			once()
		}
		return rest(ctx, line)
	}
}

// refuse fails every request that starts with prefix.
func (f *fakeLab) refuse(prefix string, err error) {
	rest := f.on
	f.on = func(ctx context.Context, line string) error {
		if strings.HasPrefix(line, prefix) {
			return err
		}
		return rest(ctx, line)
	}
}

func (f *fakeLab) after(d time.Duration, act func()) { time.AfterFunc(d, func() { f.do(act) }) }

func (f *fakeLab) record(events ...journal.Event) {
	for _, event := range events {
		event.Seq, event.Time = int64(len(f.events)+1), time.Now()
		f.events = append(f.events, event)
	}
}

func (f *fakeLab) power(host, value string) {
	f.hosts[host].Power = value
	f.record(journal.Event{Kind: journal.Power, Host: host, Value: value, Text: "powered " + value})
}

func (f *fakeLab) claim(host, machine, state string) {
	f.hosts[host].Consumer, f.hosts[host].State = machine, state
	f.record(journal.Event{Kind: journal.State, Host: host, Machine: machine, Value: state, Text: "state " + state})
}

func console(host, text string) journal.Event {
	return journal.Event{Kind: journal.Console, Host: host, Text: text}
}

func violation(host, text string) journal.Event {
	return journal.Event{Kind: journal.Violation, Host: host, Text: text}
}

func (f *fakeLab) create(objects ...client.Object) {
	for _, object := range objects {
		require.NoError(f.t, f.cluster.Create(f.t.Context(), object))
	}
}

func (f *fakeLab) has(object client.Object) bool {
	return f.cluster.Get(f.t.Context(), client.ObjectKeyFromObject(object), object) == nil
}

// addUsersMachine gives a host to a machine that no scenario has made.
func (f *fakeLab) addUsersMachine(name, host string) {
	f.create(&clusterv1.Machine{ObjectMeta: named(name)}, &infrav1.Beskar7Machine{ObjectMeta: named(name)})
	f.claim(host, name, "Ready")
	f.power(host, journal.On)
}

// reconcile does the work of Cluster API and the provider.
func (f *fakeLab) reconcile() {
	ctx := f.t.Context()
	var machines infrav1.Beskar7MachineList
	assert.NoError(f.t, f.cluster.List(ctx, &machines))
	for _, machine := range machines.Items {
		asked, owned := f.machines[machine.Name], f.has(&clusterv1.Machine{ObjectMeta: named(machine.Name)})
		host := f.hosts[cmp.Or(asked.Host, "host-2")]
		if !owned && len(machine.OwnerReferences) > 0 {
			// Another scenario's clean-up may have deleted it since the List.
			assert.NoError(f.t, client.IgnoreNotFound(f.cluster.Delete(ctx, &machine)))
		} else if owned && len(machine.OwnerReferences) == 0 {
			machine.OwnerReferences = []metav1.OwnerReference{{Kind: "Machine", Name: machine.Name}}
			assert.NoError(f.t, f.cluster.Update(ctx, &machine))
		}
		if owned && asked.Name != "" && host.Consumer == "" {
			f.claim(host.Name, machine.Name, "Ready")
			f.power(host.Name, journal.On)
			f.record(console(host.Name, tiny.ProviderIDPrefix+wire.ProviderID("default", host.Name)))
			for line := range strings.Lines(asked.UserData) {
				f.record(console(host.Name, tiny.UserDataPrefix+strings.TrimSpace(line)))
			}
			f.record(console(host.Name, tiny.ReadyLine))
		}
	}
	for _, host := range f.hosts {
		if host.Consumer != "" && !f.has(&infrav1.Beskar7Machine{ObjectMeta: named(host.Consumer)}) {
			f.claim(host.Name, "", "Available")
		}
	}
}

func (f *fakeLab) Name() string { return f.name }

func (f *fakeLab) Exec(ctx context.Context, command lab.Command) (int, error) {
	return f.exec(ctx, command)
}

func (f *fakeLab) Status(ctx context.Context) (status lab.Status, err error) {
	if err := cmp.Or(f.on(ctx, "status"), context.Cause(ctx)); err != nil {
		return status, err
	}
	kinds := func(host string) (kinds []string) {
		for _, active := range f.faults {
			if active.Host == host {
				kinds = append(kinds, active.Kind)
			}
		}
		return kinds
	}
	f.do(func() {
		f.reconcile()
		status.Faults = append(kinds(""), f.flags...)
		for _, name := range hostNames {
			f.hosts[name].Faults = kinds(name)
			status.Hosts = append(status.Hosts, *f.hosts[name])
		}
	})
	return status, nil
}

func (f *fakeLab) Manifest(_ context.Context, machine lab.Machine) ([]byte, error) {
	f.do(func() { f.machines[machine.Name] = machine })
	return fmt.Appendf(nil, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: %[1]s, namespace: default}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Beskar7Machine, metadata: {name: %[1]s, namespace: default}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: %[1]s, namespace: default}}
`, machine.Name), nil
}

const held = "hold"

func (f *fakeLab) send(ctx context.Context, r control.Request, result any) error {
	line := strings.Join(strings.Fields(strings.Join(append([]string{string(r.Op), r.Fault, r.Host}, r.Flags...), " ")), " ")
	if err := cmp.Or(f.on(ctx, line), context.Cause(ctx)); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reconcile()
	if r.Op.Changes() {
		f.changes = append(f.changes, line)
	}
	target := fault.Fault{Kind: cmp.Or(r.Fault, held), Host: r.Host}
	switch r.Op {
	case control.Fault, control.Hold:
		if r.Fault == fault.PowerCut {
			f.power(r.Host, journal.Off)
		} else {
			f.faults = append(f.faults, target)
		}
	case control.Heal, control.Resume:
		f.faults = slices.DeleteFunc(f.faults, func(active fault.Fault) bool { return active == target })
	case control.SetFlags:
		f.flags = r.Flags
	case control.Netboot:
		f.after(5*time.Second, func() { f.power(r.Host, journal.On) })
	case control.Power:
		f.after(5*time.Second, func() {
			f.power(r.Host, map[bool]string{true: journal.Off, false: journal.On}[r.Power == control.PowerOff])
		})
	case control.FindHolder:
		*result.(*string) = "host-1"
	case control.Describe:
		result.(*control.Description).Images = map[string]control.Image{control.KubeadmOS: {URL: "new", Digest: "new", KubernetesVersion: "v1.34.3"}}
	case control.Events:
		newer := f.events[r.After:]
		*result.(*[]journal.Event) = slices.Clone(newer[:min(len(newer), control.EventPage)])
	case control.ReadServer:
		*result.(*control.ServerState) = control.ServerState{Power: f.hosts[r.Host].Power, Held: f.servers[r.Host].Held, Medium: f.servers[r.Host].Medium, EraseStalled: f.servers[r.Host].EraseStalled}
	case control.ReadDisk:
		server := f.servers[r.Host]
		server.Power = f.hosts[r.Host].Power
		*result.(*control.ServerState) = server
	}
	return nil
}

// assertClean checks that the lab is as newFake made it.
func (f *fakeLab) assertClean() {
	f.t.Helper()
	assert.Empty(f.t, f.faults)
	assert.Empty(f.t, f.flags)
	for name, host := range f.hosts {
		assert.Equal(f.t, "Available Off", host.Consumer+host.State+" "+host.Power, name)
	}
	for name := range f.machines {
		assert.False(f.t, f.has(&clusterv1.Cluster{ObjectMeta: named(name)}), "the Cluster %s is left", name)
		assert.False(f.t, f.has(&clusterv1.Machine{ObjectMeta: named(name)}), "the Machine %s is left", name)
		assert.False(f.t, f.has(&infrav1.Beskar7Machine{ObjectMeta: named(name)}), "the Beskar7Machine %s is left", name)
	}
}

func requirePassed(t *testing.T, result report.Scenario) {
	t.Helper()
	require.Equal(t, report.Passed, result.Outcome, result.Failure)
}

func requireFailed(t *testing.T, result report.Scenario, want string) {
	t.Helper()
	require.Equal(t, report.Failed, result.Outcome, result.Failure)
	require.Contains(t, result.Failure, want)
}

// outcomes has the clean-up's last.
func outcomes(result report.Scenario) string {
	var all []string
	for _, step := range result.Steps {
		all = append(all, string(step.Outcome))
	}
	return strings.Join(all, " ")
}

// pass is a step that passes in a clean lab, and never one that does not.
const (
	pass  = "expect: {host: host-1, boots: 0}"
	never = "wait: {host: host-0, boots: 99, within: 1h}"
)
