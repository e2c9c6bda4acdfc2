package callback_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

func TestAnOSThatWasWrittenWithoutItsNetworkDataHasFailed(t *testing.T) {
	for _, fetched := range []bool{true, false} {
		s := newServer(t)
		require.NoError(t, s.Client.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "net", Annotations: map[string]string{infrav1.NetworkDataHostAnnotation: "h"}},
			Data:       map[string][]byte{infrav1.NetworkDataKey: []byte("version: 2")},
		}))
		s.Edit(s.Host, func() { s.Host.Spec.NetworkDataSecretRef = "net" })
		s.SetState(infrav1.StateDeploying)
		if fetched {
			require.Equal(t, http.StatusOK, s.call(wire.RouteNetworkData, "").Code)
		}
		require.Equal(t, http.StatusAccepted, s.call(wire.RouteProvisioned, "").Code)
		assert.Equal(t, fetched, s.Credentials().Verify(s.Host, infrav1.ProvisionedRequestAnnotation, nil))
		assert.Equal(t, !fetched, s.Credentials().Verify(s.Host, infrav1.ProvisionFailedRequestAnnotation, nil))
	}
}

func TestAnEraseBootsWithTheStaticIPThatItsHostHolds(t *testing.T) {
	const static = "127.0.0.5:::8"
	for _, held := range []bool{true, false} {
		s := newServer(t)
		s.Edit(s.Host, func() { network.Record{Settings: network.Settings{StaticIP: static}, Bound: held}.Store(s.Host) })
		s.startJob(infrav1.CleaningOSDisk, "")
		script := s.boot(peer)
		require.Equal(t, http.StatusOK, script.Code)
		assert.Equal(t, held, strings.Contains(script.Body.String(), " beskar7.ip="+static))
	}
}
