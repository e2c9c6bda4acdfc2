package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func TestAHostHasItsOwnLabelsBesideTheLabs(t *testing.T) {
	host := Host{Name: "host-0", Zone: "rack-9", Labels: map[string]string{"pool": "big"}}.object("host-0")
	assert.Equal(t, map[string]string{state.HostLabel: "host-0", infrav1.ZoneLabel: "rack-9", "pool": "big"}, host.Labels)
}

func TestSetPasswordChangesNothingElse(t *testing.T) {
	edited := Host{Name: "host-0", Username: "edited", Password: "old"}.Credentials()
	edited.Annotations = map[string]string{infrav1.BMCAddressesAnnotation: "edited"}
	target := Target{Client: fake.NewClientBuilder().WithObjects(edited).Build()}
	require.NoError(t, target.SetPassword(t.Context(), Host{Name: "host-0", Username: "admin", Password: "new"}))
	require.NoError(t, target.SetPassword(t.Context(), Host{Name: "one-without-a-secret"}))

	var secrets corev1.SecretList
	require.NoError(t, target.Client.List(t.Context(), &secrets, client.InNamespace(edited.Namespace)))
	require.Len(t, secrets.Items, 1)
	assert.Equal(t, map[string][]byte{"username": []byte("edited"), "password": []byte("new")}, secrets.Items[0].Data)
	assert.Equal(t, edited.Annotations, secrets.Items[0].Annotations)
}
