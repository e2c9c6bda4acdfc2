package address

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestAWriteThatLosesToTheHostControllerIsSoonRepeated(t *testing.T) {
	host := fixture.Host("ns", "h")
	host.Annotations = map[string]string{infrav1.ReleaseAddressesAnnotation: "true"}
	stored := fixture.FakeClient()
	require.NoError(t, stored.Create(t.Context(), host))
	api := interceptor.NewClient(stored, interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return apierrors.NewConflict(corev1.Resource("physicalhosts"), "h", nil)
		},
	})
	r := &reconciler{Config: Config{Hosts: patcher.New(api)}, client: api, cache: api, live: api}

	result, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(host)})
	require.NoError(t, err)
	assert.Equal(t, time.Second, result.RequeueAfter)
}
