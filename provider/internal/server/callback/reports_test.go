package callback_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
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
	assert.Equal(s.t, map[string]string{infrav1.OwnedByLabel: infrav1.OwnedByManager, infrav1.HostLabel: "h", "velero.io/exclude-from-backup": "true"}, result.Labels)
	assert.True(s.t, result.DeletionTimestamp.IsZero())
	return report
}

func TestAReportIsHandedToTheHostController(t *testing.T) {
	s := newServer(t)
	s.Annotate(clusterv1.PausedAnnotation, "")
	status := s.Host.Status
	for _, model := range []string{"first", "second"} {
		w := s.call(wire.RouteInspection, fmt.Sprintf(` {"model":%q,"cpus":[{"cores":4}],"hostName":"x","timestamp":"forged"}`, model))
		require.Equal(t, http.StatusAccepted, w.Code)
		assert.Equal(t, `{"status":"accepted"}`, w.Body.String())
		assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
		assert.JSONEq(t, fmt.Sprintf(`{"timestamp":%q,"model":%q,"cpus":[{"cores":4}]}`, s.now.UTC().Format(time.RFC3339), model), s.signedReport())
	}
	assert.Equal(t, status, s.Host.Status)
}

func TestABadReportIsNotStored(t *testing.T) {
	s := newServer(t)
	for want, bodies := range map[int][]string{
		http.StatusBadRequest:            {"", "null", "[]", "{", "{}{}", `{"cpus":[{"cores":"four"}]}`, `{"x":` + strings.Repeat("[", 100_000)},
		http.StatusRequestEntityTooLarge: {"{}" + strings.Repeat(" ", wire.MaxReportSize-1)},
	} {
		for _, body := range bodies {
			assert.Equal(t, want, s.call(wire.RouteInspection, body).Code, "%.30s", body)
		}
	}
	s.Credentials()
	assert.Empty(t, s.Host.Annotations)
}

func TestEveryStateAcceptsEveryReport(t *testing.T) {
	s := newServer(t)
	for _, state := range []infrav1.HostState{infrav1.StateNone, infrav1.StateInspecting, infrav1.StateDeploying, infrav1.StateReady, infrav1.StateError} {
		s.SetState(state)
		for _, route := range []wire.Route{wire.RouteInspection, wire.RouteProvisioned, wire.RouteProvisionFailed} {
			assert.Equal(t, http.StatusAccepted, s.call(route, fmt.Sprintf(`{"model":%q}`, state)).Code, "%s in %s", route, state)
		}
	}
}

func TestAReportLaterInTheRunDropsNoOutcome(t *testing.T) {
	for _, status := range []infrav1.PhysicalHostStatus{
		{State: infrav1.StateInspecting, InspectionPhase: infrav1.InspectionPhaseComplete},
		{State: infrav1.StateDeploying},
		{State: infrav1.StateError, DeployingTimestamp: new(metav1.Now())},
	} {
		s := newServer(t)
		s.EditStatus(s.Host, func() { s.Host.Status = status })
		require.Equal(t, http.StatusAccepted, s.call(wire.RouteProvisioned, "").Code)
		require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
		assert.True(t, s.Credentials().Verify(s.Host, infrav1.ProvisionedRequestAnnotation, nil), status.State)
	}
}

func TestAFullSizedReportIsStoredInBoundedForm(t *testing.T) {
	s := newServer(t)
	body := `{"model":"` + strings.Repeat("<", wire.MaxReportSize/2) + `","cpus":[` + strings.Repeat("{},", wire.MaxReportSize/8) + "{}]}"
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, body+strings.Repeat(" ", wire.MaxReportSize-len(body))).Code)
	assert.Less(t, len(s.signedReport()), 16<<10)
	assert.Contains(t, s.log.String(), "left out")
}

func TestAConfigMapInTheWayIsReplaced(t *testing.T) {
	for name, plant := range map[string]func(*corev1.ConfigMap){
		"plain":     func(*corev1.ConfigMap) {},
		"immutable": func(c *corev1.ConfigMap) { c.Immutable, c.Finalizers = new(true), []string{"example.com/stay"} },
		"deleted":   func(c *corev1.ConfigMap) { c.Finalizers = []string{"example.com/stay"} },
	} {
		t.Run(name, func(t *testing.T) {
			s, planted := newServer(t), resultMap()
			planted.Data = map[string]string{"report.json": `{"model":"forged"}`}
			plant(planted)
			require.NoError(t, s.Client.Create(t.Context(), planted))
			if name == "deleted" {
				s.Delete(planted)
			}
			s.beforeWrites(func(obj client.Object) error {
				// Unlike the API server, the fake one lets an immutable ConfigMap change.
				if next, ok := obj.(*corev1.ConfigMap); ok && name == "immutable" {
					assert.Equal(t, planted.Data, next.Data)
				}
				return nil
			})
			require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, `{"model":"real"}`).Code)
			assert.Contains(t, s.signedReport(), "real")
		})
	}
}

// pending returns what the host controller would take.
func (s *server) pending() (string, *corev1.ConfigMap) {
	report, configMap, err := s.Store().PendingReport(s.t.Context(), s.Open())
	require.NoError(s.t, err)
	return string(report), configMap
}

func TestAnAcceptedReportOutlivesRepeatsThatFail(t *testing.T) {
	s := newServer(t)
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, `{"model":"first"}`).Code)
	s.beforeWrites(func(obj client.Object) error {
		if _, ok := obj.(*infrav1.PhysicalHost); ok {
			return errors.New("etcd is down")
		}
		return nil
	})
	s.now = s.now.Add(time.Minute)
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, `{"model":"first"}`).Code, "the same again needs no write")
	s.signedReport()

	for _, body := range []string{`{"model":"second"}`, `{"model":"third"}`} {
		require.Equal(t, http.StatusServiceUnavailable, s.call(wire.RouteInspection, body).Code)
		report, configMap := s.pending()
		assert.Contains(t, report, "first")
		assert.Nil(t, configMap, "the newer report's annotation may yet come")
		assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
	}

	s.beforeWrites(func(client.Object) error { return nil })
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, `{"model":"last"}`).Code)
	report, configMap := s.pending()
	assert.Contains(t, report, "last")
	assert.NotNil(t, configMap)
}

func TestAnAcceptedReportOutlivesARivalThatFails(t *testing.T) {
	s := newServer(t)
	s.beforeFirstWrite(func() {
		require.NoError(t, s.Store().StoreReport(t.Context(), s.Open(), []byte(`{"model":"rival"}`)))
	})
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, `{"model":"ours"}`).Code)
	report, _ := s.pending()
	assert.Contains(t, report, "ours")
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

func TestARepeatIsNotConfirmedByAnAnnotationThatHasGone(t *testing.T) {
	s := newServer(t)
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
	remove := sync.OnceFunc(func() { s.Edit(s.Host, func() { s.Host.Annotations = nil }) })
	s.beforeReads(func(_ context.Context, obj client.Object) {
		if _, ok := obj.(*corev1.ConfigMap); ok {
			remove()
		}
	})
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
	s.signedReport()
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
