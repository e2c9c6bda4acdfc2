package inventory

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// fixture is a cluster with one provisioned host.
type fixture struct {
	host                          *infrav1.PhysicalHost
	machine                       *clusterv1.Machine
	credentials, ca, token, other *corev1.Secret
	without                       []client.Object
}

func take(t *testing.T, cluster string, change func(*fixture)) Inventory {
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(cluster + name)}
	}
	secret := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{"key": []byte(name)}}
	}
	f := &fixture{
		host: &infrav1.PhysicalHost{ObjectMeta: named("host-0")}, machine: &clusterv1.Machine{ObjectMeta: named("m")},
		credentials: secret("bmc"), ca: secret("ca"), token: secret("token"), other: secret("other"),
	}
	f.token.OwnerReferences = []metav1.OwnerReference{{UID: f.host.UID}}
	f.machine.Status.Phase = "Running"
	f.host.Spec = infrav1.PhysicalHostSpec{
		RedfishConnection: infrav1.RedfishConnection{CredentialsSecretRef: "bmc", CABundleSecretRef: "ca"}, ConsumerRef: &corev1.ObjectReference{Name: "m"},
	}
	f.host.Status = infrav1.PhysicalHostStatus{
		State: infrav1.StateReady, InspectionReport: &infrav1.InspectionReport{Report: wire.Report{Manufacturer: "QEMU"}},
		Conditions: []metav1.Condition{{Type: infrav1.RedfishConnectionReadyCondition, Status: metav1.ConditionTrue, Reason: "RedfishConnected"}},
	}
	change(f)
	objects := slices.DeleteFunc([]client.Object{f.host, f.machine, f.credentials, f.ca, f.token, f.other},
		func(object client.Object) bool { return slices.Contains(f.without, object) })
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), infrav1.AddToScheme(scheme)))
	inv, err := Take(t.Context(), cluster, fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build())
	require.NoError(t, err)
	return inv
}

func unchanged(*fixture) {}

func TestEachLossIsNamed(t *testing.T) {
	before := take(t, "mgmt", unchanged)
	for want, change := range map[string]func(*fixture){
		"host-0 is missing":                                      func(f *fixture) { f.without = []client.Object{f.host} },
		"host-0 is new for m, not Ready for m":                   func(f *fixture) { f.host.Status.State = "" },
		"host-0 is Ready, not Ready for m":                       func(f *fixture) { f.host.Spec.ConsumerRef = nil },
		"host-0 does not have the inspection report that it had": func(f *fixture) { f.host.Status.InspectionReport.Manufacturer = "" },
		"the Secret token is missing":                            func(f *fixture) { f.without = []client.Object{f.token} },
		"the Secret ca is missing":                               func(f *fixture) { f.without = []client.Object{f.ca} },
		"the Secret bmc has other data":                          func(f *fixture) { f.credentials.Data = nil },
		"the Machine m is missing":                               func(f *fixture) { f.without = []client.Object{f.machine} },
		`the Machine m is "Provisioning", not Running`:           func(f *fixture) { f.machine.Status.Phase = "Provisioning" },
	} {
		assert.EqualError(t, take(t, "target", change).CheckHolds(before), "on target, "+want)
	}
}

func TestWhatMayStayBehind(t *testing.T) {
	after := take(t, "target", func(f *fixture) { f.without = []client.Object{f.other, f.credentials} })
	require.NoError(t, after.CheckHolds(take(t, "mgmt", unchanged), "bmc"))
	assert.Contains(t, after.Rows(), Row{"host-0 Secrets", "2 of 3"})
}

func TestLeft(t *testing.T) {
	before := take(t, "mgmt", unchanged)
	assert.Equal(t, []string{"machine/m", "physicalhost/host-0", "secret/bmc", "secret/ca", "secret/token"}, before.Left(before))
	emptied := take(t, "mgmt", func(f *fixture) { f.without = []client.Object{f.host, f.machine, f.credentials, f.ca, f.token} })
	assert.Empty(t, emptied.Left(before))
}

func TestConnected(t *testing.T) {
	require.NoError(t, take(t, "mgmt", unchanged).CheckConnected())
	assert.ErrorContains(t, take(t, "target", func(f *fixture) { f.host.Status.Conditions = nil }).CheckConnected(), "target has not reached the BMC of host-0")
}

func TestTable(t *testing.T) {
	assert.Equal(t, ""+
		"       BEFORE   AFTER\n"+
		"kept   1        2\n"+
		"lost   3        -\n"+
		"new    -        4\n",
		Table([]Column{{"before", []Row{{"kept", "1"}, {"lost", "3"}}}, {"after", []Row{{"new", "4"}, {"kept", "2"}}}}))
}
