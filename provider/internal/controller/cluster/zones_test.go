package cluster

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/event"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestHostsWithNoZoneAreNotRead(t *testing.T) {
	scheme, host := runtime.NewScheme(), fixture.Host("ns", "h")
	require.NoError(t, clusterv1.AddToScheme(scheme))
	require.NoError(t, infrav1.AddToScheme(scheme))
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(host)
	for _, i := range placement.Indexes {
		api.WithIndex(i.Object, i.Name, i.Values)
	}
	r := &reconciler{client: interceptor.NewClient(api.Build(), interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			err := c.List(ctx, list, opts...)
			require.IsType(t, &infrav1.PhysicalHostList{}, list)
			assert.Empty(t, list.(*infrav1.PhysicalHostList).Items)
			return err
		},
	})}

	changed := host.DeepCopy()
	changed.Generation++
	r.hostChanges().Update(t.Context(), event.UpdateEvent{ObjectOld: host, ObjectNew: changed}, nil)
	owner := &clusterv1.Cluster{}
	owner.Namespace = "ns"
	domains, err := r.failureDomains(t.Context(), owner)
	require.NoError(t, err)
	assert.Empty(t, domains)
}
