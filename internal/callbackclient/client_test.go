package callbackclient_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
)

type script = []http.HandlerFunc

func TestRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, status(202), data("join\x00me"), status(204), status(404))
		client := s.client(t)

		require.NoError(t, client.Report(t.Context(), wire.Report{Model: "R640"}))
		userData, err := client.Bootstrap(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "join\x00me", string(userData))
		require.NoError(t, client.Provisioned(t.Context()))
		require.NoError(t, client.Failed(t.Context(), wire.Failure{Reason: "why"}), "an older server lacks the route")

		assert.Equal(t, []string{
			`POST /api/v1/inspection/ns/h Bearer s3cret {"model":"R640"}`,
			`GET /api/v1/bootstrap/ns/h Bearer s3cret `,
			`POST /api/v1/provisioned/ns/h Bearer s3cret {"status":"provisioned"}`,
			`POST /api/v1/provision-failed/ns/h Bearer s3cret {"reason":"why"}`,
		}, s.requests)
	})
}

// exchange is how a server behaves, when it must be asked, and the outcome.
type exchange struct {
	script  script
	seconds []float64
	err     string
}

func check(t *testing.T, exchanges map[string]exchange, call func(*testing.T, *server) error) {
	t.Helper()
	for name, e := range exchanges {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serve(t, e.script...)
				if err := call(t, s); e.err == "" {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, e.err)
				}
				assert.Equal(t, e.seconds, s.seconds())
			})
		})
	}
}

func TestRetries(t *testing.T) {
	check(t, map[string]exchange{
		"transient errors": {script{disconnect, status(408), status(429), status(500), status(202)}, []float64{0, 0.5, 1.5, 3.5, 7.5}, ""},
		"long outage":      {append(slices.Repeat(script{disconnect}, 9), status(202)), []float64{0, 0.5, 1.5, 3.5, 7.5, 12.5, 17.5, 22.5, 27.5, 32.5}, ""},
		"lasting outage":   {script{status(503)}, []float64{0, 0.5, 1.5, 3.5, 7.5, 12.5, 17.5, 22.5, 27.5, 32.5, 37.5}, "gave up after 40s: the manager answered 503"},
		"down, then hung":  {script{status(503), hang}, []float64{0, 0.5, 31.5}, "gave up after 40s"},
		"hung server":      {script{hang, status(202)}, []float64{0, 30.5}, ""},
		"bad token":        {script{status(401)}, []float64{0}, "the token has expired or the host was released"},
		"forbidden":        {script{status(403)}, []float64{0}, "403"},
		"no such route":    {script{status(404)}, []float64{0}, "404"},
		"redirect":         {script{status(307)}, []float64{0}, "307"},
	}, func(t *testing.T, s *server) error {
		s.params.Timeout = 40 * time.Second
		return s.client(t).Provisioned(t.Context())
	})
}

func TestPolling(t *testing.T) {
	held := func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(10 * time.Second)
		w.WriteHeader(http.StatusNotFound)
	}
	cut := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "half")
	}
	down, ready := status(503), data("whole")
	check(t, map[string]exchange{
		"not yet":        {script{status(404), status(404), ready}, []float64{0, 5, 10}, ""},
		"held request":   {script{held, ready}, []float64{0, 10}, ""},
		"outage":         {script{down, down, down, down, ready}, []float64{0, 0.5, 1.5, 3.5, 7.5}, ""},
		"lasting outage": {script{down}, []float64{0, 0.5, 1.5, 3.5, 7.5}, "conditions of this host's machine: the manager answered 503"},
		"truncated data": {script{cut, ready}, []float64{0, 0.5}, ""},
		"never":          {script{status(404)}, []float64{0, 5, 10}, "none came within 12s"},
		"released":       {script{status(404), status(401)}, []float64{0, 5}, "401"},
		"too large":      {script{data(strings.Repeat("x", 4<<20+1))}, []float64{0}, "larger than 4 MiB"},
	}, func(t *testing.T, s *server) error {
		s.params.Timeout = 12 * time.Second
		userData, err := s.client(t).Bootstrap(t.Context())
		if err == nil {
			assert.Equal(t, "whole", string(userData))
		}
		return err
	})
}

func TestPollingEndsAfterHalfAnHourOrOnCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := serve(t, status(404)).client(t)
		_, err := client.Bootstrap(t.Context())
		assert.ErrorContains(t, err, "none came within 30m")

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err = client.Bootstrap(ctx)
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestEachPostIsRepeatedForHalfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, started := serve(t, status(503)).client(t), time.Now()
		assert.ErrorContains(t, client.Report(t.Context(), wire.Report{}), "gave up after 30m")
		assert.ErrorContains(t, client.Provisioned(t.Context()), "gave up after 30m")
		assert.ErrorContains(t, client.Failed(t.Context(), wire.Failure{Reason: "why"}), "gave up after 30m")
		assert.Equal(t, 90*time.Minute, time.Since(started))
	})
}

func TestTheWaitForBootstrapDataIsShownTwiceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, append(slices.Repeat(script{status(404)}, 14), data("whole"))...)
		_, err := s.client(t).Bootstrap(t.Context())
		require.NoError(t, err)
		const line = " no bootstrap data yet; the manager gives them once it has accepted this host"
		assert.Equal(t, []string{"0s" + line, "30s" + line, "1m0s" + line}, s.console)
	})
}

func TestAServerOfAnotherCAGetsNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, status(202))
		_, s.params.CA = newCertificate(t)
		s.params.Timeout = 10 * time.Second
		assert.ErrorContains(t, s.client(t).Provisioned(t.Context()), "unknown authority")
		assert.Empty(t, s.seconds())
	})
}

func TestUnusableParametersAreRefused(t *testing.T) {
	_, ca := newCertificate(t)
	_, err := callbackclient.New(wire.Params{API: "http://manager.test", CA: ca}, callbackclient.Options{})
	assert.ErrorContains(t, err, "no https URL")
	_, err = callbackclient.New(wire.Params{API: "https://manager.test", CA: ca[:40]}, callbackclient.Options{})
	assert.ErrorContains(t, err, "no PEM certificate")
}
