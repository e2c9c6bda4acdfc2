package token_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestTheKeptReportIsBoundedAndWrittenOnce(t *testing.T) {
	run := fixture.NewRun(t, fixture.FakeClient(), "ns")
	secret := &corev1.Secret{ObjectMeta: token.OwnedMeta(run.Host, token.SecretSuffix)}
	keep := func(model string) (version string) {
		report := &infrav1.InspectionReport{Timestamp: metav1.Unix(1e9, 0), Report: wire.Report{Model: model}}
		require.NoError(t, token.Store{Client: run.Client}.KeepReport(t.Context(), run.Credentials(), report))
		require.NoError(t, run.Client.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
		return secret.ResourceVersion
	}
	bearer := run.Credentials().Token()
	assert.Nil(t, run.Credentials().KeptReport())

	first, again := keep("small"), keep("small")
	assert.Equal(t, first, again)
	assert.Equal(t, "small", run.Credentials().KeptReport().Model)
	assert.NoError(t, run.Credentials().CheckBearer(bearer, time.Now()))

	huge := strings.Repeat("x", 600<<10)
	first, again = keep(huge), keep(huge)
	assert.Equal(t, first, again)
	assert.Nil(t, run.Credentials().KeptReport(), "an earlier report must not pass for the last")

	for _, damaged := range []string{"{", "null", `{"model": "no timestamp"}`} {
		run.Edit(secret, func() { secret.Data["last-inspection-report"] = []byte(damaged) })
		assert.Nil(t, run.Credentials().KeptReport(), damaged)
	}
}
