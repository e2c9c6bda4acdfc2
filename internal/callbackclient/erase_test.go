package callbackclient_test

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestTheRequestsOfAnErase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, data(`{"scope":"installs","installs":[{"id":"os"}],"future":1}`), status(202))
		client := s.client(t)

		order, err := client.EraseOrder(t.Context(), wire.Report{Model: "R640"})
		require.NoError(t, err)
		assert.Equal(t, wire.EraseOrder{Scope: wire.ScopeInstalls, Installs: []wire.Install{{ID: "os"}}}, order)
		require.NoError(t, client.EraseProgress(t.Context(), wire.EraseProgress{Disk: "sda", Done: 1, Total: 2}))
		require.NoError(t, client.Cleaned(t.Context()))
		require.NoError(t, client.CleanFailed(t.Context(), wire.Failure{Reason: "why"}))

		assert.Equal(t, []string{
			`POST /api/v1/erase/ns/h Bearer s3cret {"model":"R640"}`,
			`POST /api/v1/erase-progress/ns/h Bearer s3cret {"disk":"sda","done":1,"total":2}`,
			`POST /api/v1/cleaned/ns/h Bearer s3cret {"status":"cleaned"}`,
			`POST /api/v1/clean-failed/ns/h Bearer s3cret {"reason":"why"}`,
		}, s.requests)
	})
}

func TestOnlyAWholeAnswerIsAnOrder(t *testing.T) {
	cut := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, `{"scope":"all"}`)
	}
	check(t, map[string]exchange{
		"truncated":     {script{cut, data(`{"scope":"installs"}`)}, []float64{0, 0.5}, ""},
		"empty":         {script{status(202)}, []float64{0}, "JSON"},
		"wrong server":  {script{status(409)}, []float64{0}, "409"},
		"no such route": {script{status(404)}, []float64{0}, "404"},
	}, func(t *testing.T, s *server) error {
		order, err := s.client(t).EraseOrder(t.Context(), wire.Report{})
		assert.NotEqual(t, wire.ScopeAll, order.Scope)
		return err
	})
}
