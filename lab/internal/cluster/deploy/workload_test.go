package deploy

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestAClusterIsToldFromItsSuccessorByItsCA(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme)))
	manager := fake.NewClientBuilder().WithScheme(scheme).Build()
	mayHold := func(ca string) bool { return MayHold(t.Context(), manager, "site", []byte(ca)) }
	assert.False(t, mayHold("new"))

	require.NoError(t, manager.Create(t.Context(), &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "site"}}))
	assert.True(t, mayHold("old"), "a move brings the Secret after the Cluster")

	require.NoError(t, manager.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "site-kubeconfig"},
		Data:       map[string][]byte{"value": []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {}}], clusters: [{name: c, cluster: {server: "https://127.0.0.1", certificate-authority-data: bmV3}}]}`)},
	}))
	assert.True(t, mayHold("new"))
	assert.False(t, mayHold("old"))
}
