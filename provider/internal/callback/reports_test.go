package callback_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func resultMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "h-inspection-result"}}
}

// signedReport returns report.json, which the host's annotation must vouch for.
func (s *server) signedReport() string {
	result := resultMap()
	require.NoError(s.t, s.Client.Get(s.t.Context(), client.ObjectKeyFromObject(result), result))
	report := result.Data["report.json"]
	assert.True(s.t, s.Credentials().Verify(s.Host, infrav1.InspectionResultRefAnnotation, []byte(report)))
	assert.Equal(s.t, result.Name, s.Host.Annotations[infrav1.InspectionResultRefAnnotation])
	assert.True(s.t, metav1.IsControlledBy(result, s.Host))
	return report
}

func TestAReportIsHandedToTheHostController(t *testing.T) {
	s := newServer(t)
	s.Annotate(clusterv1.PausedAnnotation, "")
	status := s.Host.Status
	for _, model := range []string{"first", "second"} {
		w := s.call(wire.RouteInspection, fmt.Sprintf(` {"model":%q,"cpus":[{"cores":4}],"hostName":"x","timestamp":"forged"}`, model))
		require.Equal(t, http.StatusAccepted, w.Code)
		assert.JSONEq(t, `{"status":"accepted"}`, w.Body.String())
		assert.JSONEq(t, fmt.Sprintf(`{"timestamp":%q,"model":%q,"cpus":[{"cores":4}]}`, s.now.UTC().Format(time.RFC3339), model), s.signedReport())
	}
	assert.Equal(t, status, s.Host.Status)
}

func TestABadReportIsNotStored(t *testing.T) {
	s := newServer(t)
	for want, bodies := range map[int][]string{
		http.StatusBadRequest: {"", "null", "[]", "{", "{}{}", `{"cpus":[{"cores":"four"}]}`, `{"x":` + strings.Repeat("[", 100_000)},
		http.StatusRequestEntityTooLarge: {
			"{}" + strings.Repeat(" ", wire.MaxReportSize),
			`{"model":"` + strings.Repeat("<", wire.MaxReportSize/2) + `"}`, // It grows when it is stored.
		},
	} {
		for _, body := range bodies {
			assert.Equal(t, want, s.call(wire.RouteInspection, body).Code, "%.30s", body)
		}
	}
	s.Credentials()
	assert.Empty(t, s.Host.Annotations)
}

func TestSomeoneElsesConfigMapIsLeftAlone(t *testing.T) {
	s := newServer(t)
	theirs := resultMap()
	require.NoError(t, s.Client.Create(t.Context(), theirs))
	assert.Equal(t, http.StatusInternalServerError, s.call(wire.RouteInspection, "{}").Code)

	s.Edit(theirs, func() {
		assert.Empty(t, theirs.Data)
		theirs.Labels = map[string]string{infrav1.OwnedByLabel: infrav1.OwnedByManager}
	})
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code, "one that an earlier host left is replaced")
	s.signedReport()
}

func TestAReportSurvivesTheCleanUpOfTheLastOne(t *testing.T) {
	s := newServer(t)
	s.beforeFirstWrite(func() {
		s.Delete(resultMap())
		s.SetState(infrav1.StateInspecting)
	})
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, `{"model":"m"}`).Code)
	assert.Contains(t, s.signedReport(), `"model":"m"`)
}

func TestAReportDoesNotLandOnAHostReleasedMeanwhile(t *testing.T) {
	s := newServer(t)
	s.beforeFirstWrite(s.Release)
	assert.Equal(t, http.StatusUnauthorized, s.call(wire.RouteProvisioned, "").Code)
	s.Credentials()
	assert.Empty(t, s.Host.Annotations)
}

func TestProvisionedIgnoresItsBody(t *testing.T) {
	s := newServer(t)
	for _, body := range []string{`{"status":"provisioned"}`, "", strings.Repeat("x", 2*wire.MaxOutcomeSize)} {
		require.Equal(t, http.StatusAccepted, s.call(wire.RouteProvisioned, body).Code)
		assert.True(t, s.Credentials().Verify(s.Host, infrav1.ProvisionedRequestAnnotation, nil))
		assert.Equal(t, "provisioned", s.Host.Annotations[infrav1.ProvisionedRequestAnnotation])
	}
}

func TestAFailuresReasonIsMadeSafe(t *testing.T) {
	s := newServer(t)
	reason := func(text string) string { return `{"reason":"` + text + `"}` }
	for body, want := range map[string]string{
		reason(` image\u001b[2J digest\u202e mismatch\r\n`): "image[2J digest mismatch",
		reason("x" + strings.Repeat("é", 200)):              "x" + strings.Repeat("é", 127),
		reason(` \t`):                                       "no details provided",
		reason(strings.Repeat("x", 2*wire.MaxOutcomeSize)):  "no details provided",
		"not JSON": "no details provided",
	} {
		require.Equal(t, http.StatusAccepted, s.call(wire.RouteProvisionFailed, body).Code)
		assert.True(t, s.Credentials().Verify(s.Host, infrav1.ProvisionFailedRequestAnnotation, nil))
		assert.Equal(t, "inspector reported deploy failure: "+want, s.Host.Annotations[infrav1.ProvisionFailedRequestAnnotation])
	}
}
