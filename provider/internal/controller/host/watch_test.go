package host

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

func named(requests []ctrl.Request) (names string) {
	for _, request := range requests {
		names += request.String()
	}
	return names
}

func TestASecretWakesTheHostsThatDependOnIt(t *testing.T) {
	mgr := memory.New().Manager("")
	require.NoError(t, Setup(t.Context(), mgr, Config{}))
	for _, namespace := range []string{"ns", "elsewhere"} {
		host := fixture.Host(namespace, "h")
		host.Spec.RedfishConnection.CredentialsSecretRef, host.Spec.RedfishConnection.CABundleSecretRef = "login", "ca"
		require.NoError(t, mgr.GetClient().Create(t.Context(), host))
	}
	r := &reconciler{cache: mgr.GetCache()}
	for name, want := range map[string]string{"login": "ns/h", "ca": "ns/h", "h-bootstrap-token": "ns/h", "h": ""} {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
		assert.Equal(t, want, named(r.hostsOfSecret(t.Context(), secret)), name)
	}
}

func TestAMachineWakesTheHostThatNamesIt(t *testing.T) {
	mgr, host := memory.New().Manager(""), fixture.Host("ns", "h")
	require.NoError(t, ownership.AddIndexes(t.Context(), mgr.GetFieldIndexer(), ownership.Indexes))
	fixture.Claim(host, fixture.Machine("ns", "m"))
	require.NoError(t, mgr.GetClient().Create(t.Context(), host))
	r := &reconciler{cache: mgr.GetCache()}
	for key, want := range map[[2]string]string{{"ns", "m"}: "ns/h", {"elsewhere", "m"}: "", {"ns", "other"}: ""} {
		assert.Equal(t, want, named(r.hostsOfMachine(t.Context(), fixture.Machine(key[0], key[1]))), key)
	}
}
