package run_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestAnOutdatedHostDisplacesNoAcceptedReport(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	f.SignalReport([]byte("first"))
	outdated := f.Open()
	outdated.Host = f.Host.DeepCopy()
	f.SignalReport([]byte("second"))

	err := f.Store().StoreReport(t.Context(), outdated, []byte("third"))
	assert.True(t, apierrors.IsConflict(err), err)
	report, _, err := f.Store().PendingReport(t.Context(), f.Open())
	require.NoError(t, err)
	assert.Equal(t, "second", string(report))
}

func TestAReplacedReportIsKeptOnlyIfBothFit(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	f.SignalReport(bytes.Repeat([]byte("x"), corev1.MaxSecretSize))
	f.SignalReport([]byte("second"))

	_, configMap, err := f.Store().PendingReport(t.Context(), f.Open())
	require.NoError(t, err)
	assert.Equal(t, []string{infrav1.InspectionResultKey}, slices.Collect(maps.Keys(configMap.Data)))
}

func TestAReportThatIsStoredAlreadyIsNotWrittenAgain(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	for range 2 {
		require.NoError(t, f.Store().StoreReport(t.Context(), f.Open(), []byte("first")))
	}
	f.SignalReport([]byte("first"))
	_, configMap, err := f.Store().PendingReport(t.Context(), f.Open())
	require.NoError(t, err)
	assert.Equal(t, "1", configMap.ResourceVersion)
}
