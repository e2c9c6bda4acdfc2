package metrics

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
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
