package crashtest

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const hostPath = "/apis/group/v1/namespaces/n/physicalhosts/h"

// apiServer counts the requests that reach it, and answers each with status.
type apiServer struct{ status, requests int }

func (s *apiServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.requests++
	return &http.Response{StatusCode: s.status, Body: http.NoBody}, nil
}

func send(via http.RoundTripper, method, path, body string) error {
	response, err := via.RoundTrip(httptest.NewRequest(method, path, strings.NewReader(body)))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestAWriteIsKnownByWhatItChanges(t *testing.T) {
	var injector Injector
	injector.Arm(Point{})
	api := injector.Connect()(&apiServer{status: http.StatusOK})
	for _, patch := range []string{
		`{"metadata":{"resourceVersion":"1","annotations":{"example.com/request":"inspect"}}}`,
		`{"status":{"state":"InUse","conditions":[{"type":"A","reason":"Up"}]}}`,
		`{"metadata":{"annotations":null}}`,
		`{"status":{"at":"12:00","conditions":[{"type":"B"},{"type":"A","reason":"Up"}]}}`,
		`{"metadata":{"annotations":{"example.com/request":"inspect"}}}`,
	} {
		require.NoError(t, send(api, http.MethodPatch, hostPath, patch))
	}
	require.NoError(t, send(api, http.MethodPost, "/apis/events.k8s.io/v1/namespaces/n/events", "{}"))

	const host = "physicalhosts:"
	assert.Equal(t, []Write{
		{Effects: []string{host + "metadata.annotations.request=inspect#1"}},
		{Effects: []string{host + "status.state=InUse#1", host + "status.conditions.A.reason=Up#1", host + "status.conditions.A.type=A#1"}},
		{Effects: []string{host + "metadata.annotations.request=removed#1"}},
		{Effects: []string{host + "status.conditions.B.type=B#1", host + "status.at#1"}, Report: true},
		{Effects: []string{host + "metadata.annotations.request=inspect#2"}},
	}, injector.Writes())
}

func TestNothingOfADeadManagerGetsThrough(t *testing.T) {
	const patch = `{"status":{"state":"Ready"}}`
	for applied, arrived := range map[bool]int{false: 0, true: 1} {
		var injector Injector
		injector.Arm(Point{Effect: "physicalhosts:status.state=Ready#1", Applied: applied})
		server := &apiServer{status: http.StatusOK}
		dying := injector.Connect()(server)

		require.ErrorIs(t, send(dying, http.MethodPatch, hostPath, patch), errDead)
		assert.True(t, injector.Crashed())
		assert.PanicsWithValue(t, http.ErrAbortHandler, func() {
			injector.BMC(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil), http.NotFoundHandler())
		})
		next := injector.Connect()(server)
		require.ErrorIs(t, send(dying, http.MethodDelete, hostPath, ""), errDead)
		assert.Equal(t, arrived, server.requests)
		assert.NoError(t, send(next, http.MethodPatch, hostPath, patch), "an injector crashes a manager once")
	}
}

func TestARefusedWriteIsNotYetApplied(t *testing.T) {
	var injector Injector
	injector.Arm(Point{Effect: "physicalhosts:object=deleted#1", Applied: true})
	server := &apiServer{status: http.StatusConflict}
	api := injector.Connect()(server)
	require.NoError(t, send(api, http.MethodDelete, hostPath, ""))
	server.status = http.StatusOK
	assert.ErrorIs(t, send(api, http.MethodDelete, hostPath, ""), errDead)
}

func TestALagOutlastsItsManager(t *testing.T) {
	const synced = `{"type":"BOOKMARK"}`
	synctest.Test(t, func(t *testing.T) {
		lag := NewLag(t.Context(), "hosts")
		api := lag.Wrap(promhttp.RoundTripperFunc(func(*http.Request) (*http.Response, error) {
			body := io.NopCloser(strings.NewReader("old\n" + synced + "\nfirst\nsecond\n"))
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		}))
		watch := func(ctx context.Context, resource string) func() []string {
			var seen []string
			go func() {
				response, err := api.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, resource+"?watch=true&sendInitialEvents=true", nil))
				if !assert.NoError(t, err) {
					return
				}
				defer response.Body.Close()
				for lines := bufio.NewScanner(response.Body); lines.Scan(); {
					seen = append(seen, lines.Text())
				}
			}()
			return func() []string { synctest.Wait(); return seen }
		}
		ctx, crash := context.WithCancel(t.Context())
		hosts, machines := watch(ctx, "/hosts"), watch(ctx, "/machines")
		assert.Equal(t, []string{"old", synced}, hosts())

		for range 3 {
			assert.True(t, lag.Release())
		}
		assert.Equal(t, []string{"old", synced, "first", "second"}, machines())
		assert.Equal(t, []string{"old", synced, "first"}, hosts())

		crash()
		hosts = watch(t.Context(), "/hosts")
		assert.Equal(t, []string{"old", "first", synced}, hosts())
		assert.True(t, lag.Release())
		assert.Equal(t, []string{"old", "first", synced, "second"}, hosts())
		assert.False(t, lag.Release())
	})
}
