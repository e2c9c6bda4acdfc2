package handoff_test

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
	"github.com/beskar7-lab/beskar7/provider/internal/run/handoff"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// accept stores and signs a report, as the callback server does.
func accept(t *testing.T, run *fixture.Run, report []byte) {
	t.Helper()
	credentials := run.Credentials()
	require.NoError(t, handoff.Store(t.Context(), run.Client, run.Host, credentials, report))
	run.Edit(run.Host, func() {
		credentials.Sign(run.Host, infrav1.InspectionResultRefAnnotation, handoff.Name(run.Host), report)
	})
}

func TestAnOutdatedHostDisplacesNoAcceptedReport(t *testing.T) {
	run := fixture.NewRun(t, fixture.FakeClient(), "ns")
	accept(t, run, []byte("first"))
	outdated := run.Host.DeepCopy()
	accept(t, run, []byte("second"))

	err := handoff.Store(t.Context(), run.Client, outdated, run.Credentials(), []byte("third"))
	assert.True(t, apierrors.IsConflict(err), err)
	report, _, err := handoff.Pending(t.Context(), run.Client, run.Host, run.Credentials())
	require.NoError(t, err)
	assert.Equal(t, "second", string(report))
}

func TestAReplacedReportIsKeptOnlyIfBothFit(t *testing.T) {
	run := fixture.NewRun(t, fixture.FakeClient(), "ns")
	accept(t, run, bytes.Repeat([]byte("x"), corev1.MaxSecretSize))
	accept(t, run, []byte("second"))

	_, carrier, err := handoff.Pending(t.Context(), run.Client, run.Host, run.Credentials())
	require.NoError(t, err)
	assert.Equal(t, []string{infrav1.InspectionResultKey}, slices.Collect(maps.Keys(carrier.Data)))
}

func TestAReportThatIsStoredAlreadyIsNotWrittenAgain(t *testing.T) {
	run := fixture.NewRun(t, fixture.FakeClient(), "ns")
	for range 2 {
		require.NoError(t, handoff.Store(t.Context(), run.Client, run.Host, run.Credentials(), []byte("first")))
	}
	accept(t, run, []byte("first"))
	_, carrier, err := handoff.Pending(t.Context(), run.Client, run.Host, run.Credentials())
	require.NoError(t, err)
	assert.Equal(t, "1", carrier.ResourceVersion)
}
