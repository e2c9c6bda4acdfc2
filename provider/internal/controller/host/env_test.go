package host_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/host"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/machine"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

const (
	ns           = "ns"
	baseURL      = "https://127.0.0.1:1"
	inspectorURL = "http://127.0.0.1:1/general"
	pollInterval = 5 * time.Minute

	hostKind    = infrav1.PhysicalHostKind
	machineKind = infrav1.Beskar7MachineKind

	requestKey     = infrav1.InspectionRequestAnnotation
	reportKey      = infrav1.InspectionResultRefAnnotation
	provisionedKey = infrav1.ProvisionedRequestAnnotation
	failedKey      = infrav1.ProvisionFailedRequestAnnotation
)

var signalKeys = []string{requestKey, reportKey, provisionedKey, failedKey}

// Those who make requests.
const (
	hostController    = "the host controller"
	machineController = "the machine controller"
	callbackServer    = "the callback server"
	bmcWorker         = "a BMC worker"
	user              = "a user"
)

// testEnv is the real host controller, machine controller and callback server over
// an API in memory. Nothing happens in it but what the test calls.
type testEnv struct {
	t   *testing.T
	ctx context.Context
	api *memory.API

	// rival is the machine controller of a leader that has yet to notice that it is none.
	hosts, machines, rival *memory.Manager
	callbacks              http.Handler
	pool                   *pool
}

func newTestEnv(t *testing.T, api *memory.API) *testEnv {
	s := &testEnv{t: t, ctx: logr.NewContext(t.Context(), logr.Discard()), api: api}
	s.callbacks = callback.NewHandler(callback.Config{Client: api.Client(callbackServer), Scripts: bootscript.Renderer{API: baseURL}, Log: logr.Discard()})
	s.restart()
	return s
}

// restart replaces the controllers with ones that remember nothing.
func (s *testEnv) restart() {
	s.hosts, s.machines, s.rival = s.api.Manager(hostController), s.api.Manager(machineController), s.api.Manager(machineController)
	s.pool = &pool{watched: map[string]*watch{}, commands: map[string]*command{}}
	for _, m := range []*memory.Manager{s.hosts, s.machines, s.rival} {
		require.NoError(s.t, ownership.AddIndexes(s.ctx, m.GetFieldIndexer(), ownership.Indexes))
	}
	// The product's controllers share a patcher. With one each, their writes can be
	// told apart, and only the locks protect them from each other.
	require.NoError(s.t, host.Setup(s.ctx, s.hosts, host.Config{
		BMCs: s.pool, Hosts: patcher.New(s.hosts.GetClient()), PollInterval: pollInterval,
		Timeouts: fixture.Timeouts, Inspectors: host.Inspectors{General: inspectorURL},
	}))
	for _, m := range []*memory.Manager{s.machines, s.rival} {
		require.NoError(s.t, machine.Setup(s.ctx, m, machine.Config{
			BMCs: s.pool, Hosts: patcher.New(m.GetClient()), Timeouts: fixture.Timeouts,
			Scripts: bootscript.Renderer{API: baseURL, CA: func() []byte { return []byte("CA") }},
		}))
	}
}

func (s *testEnv) reconcile(controller *memory.Manager, name string) error {
	_, err := controller.Reconcile(s.ctx, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: ns, Name: name}})
	return err
}

// These return what is stored, or nil. It must not be changed.
func (s *testEnv) host(name string) *infrav1.PhysicalHost {
	return memory.Peek[*infrav1.PhysicalHost](s.api, ns, name)
}

func (s *testEnv) machine(name string) *infrav1.Beskar7Machine {
	return memory.Peek[*infrav1.Beskar7Machine](s.api, ns, name)
}

func (s *testEnv) secret(host string) *corev1.Secret {
	return memory.Peek[*corev1.Secret](s.api, ns, host+token.SecretSuffix)
}

func (s *testEnv) configMap(host string) *corev1.ConfigMap {
	return memory.Peek[*corev1.ConfigMap](s.api, ns, host+infrav1.InspectionResultSuffix)
}

// secretValue returns a value of the host's token Secret, if there is one.
func (s *testEnv) secretValue(host, key string) string {
	if secret := s.secret(host); secret != nil {
		return string(secret.Data[key])
	}
	return ""
}

func (s *testEnv) nonce(host string) string { return s.secretValue(host, "plaintext-boot-nonce") }

func (s *testEnv) tokens() token.Store { return token.Store{Client: s.api.Client(user)} }

func (s *testEnv) create(obj client.Object) {
	require.NoError(s.t, s.api.Client(user).Create(s.ctx, obj))
}

func (s *testEnv) delete(obj client.Object) {
	require.NoError(s.t, s.api.Client(user).Delete(s.ctx, obj))
}

// edit stores a changed copy of obj, but for its status.
func edit[T client.Object](s *testEnv, obj T, change func(T)) {
	obj = obj.DeepCopyObject().(T)
	change(obj)
	require.NoError(s.t, s.api.Client(user).Update(s.ctx, obj))
}

// annotate sets an annotation, or removes it if the value is empty.
func (s *testEnv) annotate(host, key, value string) {
	edit(s, s.host(host), func(h *infrav1.PhysicalHost) {
		if metav1.SetMetaDataAnnotation(&h.ObjectMeta, key, value); value == "" {
			delete(h.Annotations, key)
		}
	})
}

// putReport writes the host's ConfigMap.
func (s *testEnv) putReport(host, content string) {
	data := map[string]string{infrav1.InspectionResultKey: content}
	if old := s.configMap(host); old != nil {
		edit(s, old, func(c *corev1.ConfigMap) { c.Data = data })
	} else {
		s.create(&corev1.ConfigMap{ObjectMeta: token.OwnedMeta(s.host(host), infrav1.InspectionResultSuffix), Data: data})
	}
}

// post makes a callback with the token that is in the host's Secret.
func (s *testEnv) post(route wire.Route, host, body string) int {
	request := httptest.NewRequestWithContext(s.ctx, http.MethodPost, route.URL(baseURL, ns, host), strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+s.secretValue(host, "plaintext-token"))
	answer := httptest.NewRecorder()
	s.callbacks.ServeHTTP(answer, request)
	return answer.Code
}

// addCluster creates what a machine needs in order to claim a host.
func (s *testEnv) addCluster() {
	named := metav1.ObjectMeta{Namespace: ns, Name: "c"}
	s.create(&clusterv1.Cluster{ObjectMeta: named})
	s.create(&corev1.Secret{ObjectMeta: named, Data: map[string][]byte{"value": []byte(fixture.BootstrapData)}})
	s.create(&clusterv1.Machine{ObjectMeta: named, Spec: clusterv1.MachineSpec{
		ClusterName: named.Name, Bootstrap: clusterv1.Bootstrap{DataSecretName: &named.Name},
	}})
}

// newHost gives each host a BMC of its own, or one would be taken for a copy of another.
func newHost(name string) *infrav1.PhysicalHost {
	h := fixture.Host(ns, name)
	h.Spec.RedfishConnection.Address += "/redfish/v1/Systems/" + name
	return h
}

func newMachine(name string) *infrav1.Beskar7Machine {
	m := fixture.Machine(ns, name)
	m.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine", Name: "c"}}
	return m
}

// pool stands in for the BMC pool. A probe or a command ends when the test says so.
type pool struct {
	watched  map[string]*watch
	commands map[string]*command
}

type watch struct {
	target   redfish.Target
	interval time.Duration
	// seen is nil until the target has been probed.
	seen *redfish.Observation
}

type command struct {
	redfish.Command
	// started means that a boot has got as far as powering the server on.
	started, done bool
	err           error
}

func (p *pool) Observe(host client.ObjectKey, target redfish.Target, interval time.Duration, _ func()) *redfish.Observation {
	w := p.watched[host.Name]
	if w != nil {
		w.target.Settled = target.Settled
	}
	if w == nil || w.target != target {
		w = &watch{target: target}
		p.watched[host.Name] = w
	}
	w.interval = interval
	return w.seen
}

func (p *pool) Forget(host client.ObjectKey) {
	delete(p.watched, host.Name)
	p.Abandon(host)
}

func (p *pool) Do(host client.ObjectKey, cmd redfish.Command) (done bool, err error) {
	c := p.commands[host.Name]
	if c != nil && c.ID != cmd.ID && !c.done && cmd.Yields {
		return false, nil
	}
	if c == nil || c.ID != cmd.ID {
		c = &command{Command: cmd}
		p.commands[host.Name] = c
	}
	if c.done {
		p.Abandon(host)
	}
	return c.done, c.err
}

func (p *pool) Abandon(host client.ObjectKey) { delete(p.commands, host.Name) }

func healthy() *redfish.Observation {
	return &redfish.Observation{System: redfish.System{PowerState: "Off"}}
}

func fault(reason string) *redfish.Observation {
	return &redfish.Observation{Err: &redfish.Error{Reason: reason, Message: "The BMC has the fault " + reason}}
}

var faultReasons = []string{
	infrav1.BMCUnreachableReason, infrav1.CredentialsNotAuthorizedReason, infrav1.MissingCredentialsReason,
	infrav1.RedfishConnectionFailedReason, infrav1.RedfishQueryFailedReason,
	infrav1.InsecureCABundleConflictReason, infrav1.CABundleFetchFailedReason,
}
