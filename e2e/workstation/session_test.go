//go:build e2e

package workstation_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// buildTimeout is several times what a first build takes beside a lab.
const buildTimeout = 10 * time.Minute

// session is a running tilt up. The tests use it through the routes that its UI does.
type session struct {
	url, log string
	// quit presses Ctrl-C.
	quit func()
}

// ownDirectories keeps Tilt away from the developer's own.
func ownDirectories(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = cmd.Environ()
	for _, name := range []string{"TILT_DEV_DIR", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		// Tilt puts a socket there, for which t.TempDir is too long.
		dir, err := os.MkdirTemp("", "tilt-")
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
		cmd.Env = append(cmd.Env, name+"="+dir)
	}
	return cmd
}

// tiltUp starts the named resources, or all.
func tiltUp(t testing.TB, sources tree, resources ...string) *session {
	free, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	port := fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
	s := &session{url: "http://localhost:" + port, log: suite.Checkout("_artifacts", "tilt-"+t.Name()+".log")}
	require.NoError(t, os.MkdirAll(suite.Checkout("_artifacts"), 0o755))
	log, err := os.Create(s.log)
	require.NoError(t, err)
	defer log.Close()

	cmd := ownDirectories(t, inLabShell(t, slices.Concat([]string{"tilt", "up", "--stream", "--port", port}, resources)...))
	cmd.Dir, cmd.Stdout, cmd.Stderr = string(sources), log, log
	require.NoError(t, cmd.Start())
	s.quit = sync.OnceFunc(func() {
		assert.NoError(t, cmd.Process.Signal(os.Interrupt))
		assert.NoError(t, cmd.Wait())
	})
	t.Cleanup(func() {
		if s.quit(); t.Failed() {
			t.Log("Tilt's output is in", s.log)
		}
	})
	return s
}

func (s *session) request(t require.TestingT, method, path, body string, into any) {
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/merge-patch+json")
	answer, err := (&http.Client{Timeout: time.Minute}).Do(request)
	require.NoError(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(io.LimitReader(answer.Body, 16<<20))
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, answer.StatusCode, "%s", text)
	require.NoError(t, json.Unmarshal(text, into))
}

// resource is a row of the UI.
type resource struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Status struct {
		UpdateStatus, RuntimeStatus string
		// BuildHistory has the latest first.
		BuildHistory []struct{ StartTime time.Time }
	}
}

func (s *session) resource(t require.TestingT, name string) resource {
	var view struct{ UIResources []resource }
	s.request(t, http.MethodGet, "/api/view", "", &view)
	i := slices.IndexFunc(view.UIResources, func(r resource) bool { return r.Metadata.Name == name })
	require.GreaterOrEqual(t, i, 0, "Tilt has no resource %s", name)
	return view.UIResources[i]
}

// awaitBuild waits for a build that began after a time and ended so, with none to follow.
func (s *session) awaitBuild(t testing.TB, name string, after time.Time, outcome string) {
	t.Helper()
	var status string
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		r := s.resource(t, name)
		status = r.Status.UpdateStatus
		require.Contains(t, []string{"ok", "error"}, status)
		require.NotEmpty(t, r.Status.BuildHistory)
		assert.True(t, r.Status.BuildHistory[0].StartTime.After(after), "it has not been built since")
	}, buildTimeout, 500*time.Millisecond, name)
	require.Equal(t, outcome, status, "%s\n%s", name, s.output(t))
}

func (s *session) awaitFirstBuilds(t testing.TB) {
	t.Helper()
	for _, name := range []string{"(Tiltfile)", "manager", "inspector"} {
		s.awaitBuild(t, name, time.Time{}, "ok")
	}
}

// press clicks a resource's button, by its text.
func (s *session) press(t testing.TB, resource, text string) {
	t.Helper()
	const route = "/proxy/apis/tilt.dev/v1alpha1/uibuttons"
	var buttons struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct {
				Text     string
				Location struct{ ComponentID string }
			}
		}
	}
	s.request(t, http.MethodGet, route, "", &buttons)
	for _, button := range buttons.Items {
		if button.Spec.Text == text && button.Spec.Location.ComponentID == resource {
			click := fmt.Sprintf(`{"status": {"lastClickedAt": %q}}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
			s.request(t, http.MethodPatch, route+"/"+button.Metadata.Name+"/status", click, &struct{}{})
			return
		}
	}
	require.FailNow(t, "no such button", "%s has no %q", resource, text)
}

func (s *session) output(t require.TestingT) string {
	text, err := os.ReadFile(s.log)
	require.NoError(t, err)
	return string(text)
}

// awaitOutput waits for a line in a resource's log.
func (s *session) awaitOutput(t *testing.T, resource, pattern string) {
	t.Helper()
	suite.Eventually(t, suite.ClusterTimeout, func(t *assert.CollectT) { assert.Regexp(t, resource+" │ .*"+pattern, s.output(t)) })
}
