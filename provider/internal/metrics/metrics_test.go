package metrics

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func TestAFailedReconcileIsCountedByItsKindAndNeverByItsText(t *testing.T) {
	reconcileErrors.Reset()
	for kind, failure := range map[string]error{"ServiceUnavailable": apierrors.NewServiceUnavailable("etcd"), "Unknown": errors.New("any text")} {
		_, err := Instrument("c", reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, failure
		})).Reconcile(t.Context(), reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "ns"}})
		assert.Same(t, failure, err)
		assert.EqualValues(t, 1, testutil.ToFloat64(reconcileErrors.WithLabelValues("ns", "c", kind)))
	}
	assert.Equal(t, 2, testutil.CollectAndCount(reconcileErrors, "beskar7_controller_errors_total"))
}

func TestALostClaimNamesItsConflict(t *testing.T) {
	claims.Reset()
	Claim("ns", Conflict, time.Now())
	assert.EqualValues(t, 1, testutil.ToFloat64(claims.WithLabelValues("ns", "conflict", "optimistic_lock")))
}

func TestAnEraseIsCountedUnderTheOriginalsNames(t *testing.T) {
	cleanings.Reset()
	cleaningTime.Reset()
	Cleaning("ns", true, time.Now())
	Cleaning("ns", false, time.Now())
	assert.Equal(t, 2, testutil.CollectAndCount(cleanings, "beskar7_controller_physicalhost_cleaning_total"))
	assert.Equal(t, 2, testutil.CollectAndCount(cleaningTime, "beskar7_controller_physicalhost_cleaning_duration_seconds"))
}

func TestAHostInMaintenanceOrReservedIsNotCountedAsFree(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, infrav1.AddToScheme(scheme))
	api := fake.NewClientBuilder().WithScheme(scheme).Build()
	for _, name := range []string{"free", "maintained", "reserved"} {
		host := &infrav1.PhysicalHost{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
		host.Status.State, host.Spec.Maintenance = infrav1.StateAvailable, name == "maintained"
		if name == "reserved" {
			host.Annotations = map[string]string{infrav1.NodeReuseAnnotation: "{}"}
		}
		require.NoError(t, api.Create(t.Context(), host))
	}
	counts, totals := count{}, map[string]float64{}
	require.NoError(t, (&Inventory{Cache: api}).count(t.Context(), counts, totals))
	assert.EqualValues(t, 3, totals["ns"])
	assert.EqualValues(t, 1, counts[series{desc: hostAvailability, namespace: "ns"}])
	assert.EqualValues(t, 1, counts[series{desc: hostMaintenance, namespace: "ns"}])
}
