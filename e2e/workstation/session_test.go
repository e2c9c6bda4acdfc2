//go:build e2e

package workstation_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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
	url, port, log string
	env            []string
	// quit presses Ctrl-C. awaitEnd is for a Tilt that ends by itself, and returns its exit status.
	quit     func()
	awaitEnd func() int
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

func freePort(t testing.TB) string {
	free, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	return fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
}

// tiltUp starts the named resources, or all.
func tiltUp(t testing.TB, sources tree, resources ...string) *session {
	port := freePort(t)
	s := &session{url: "http://localhost:" + port, port: port, log: suite.Checkout("_artifacts", "tilt-"+filepath.Base(suite.Reports(t))+".log")}
	require.NoError(t, os.MkdirAll(suite.Checkout("_artifacts"), 0o755))
	log, err := os.Create(s.log)
	require.NoError(t, err)
	defer log.Close()

	cmd := ownDirectories(t, inLabShell(t, slices.Concat([]string{"tilt", "up", "--stream", "--port", port}, resources)...))
	cmd.Dir, cmd.Stdout, cmd.Stderr = string(sources), log, log
	require.NoError(t, cmd.Start())
	s.env = cmd.Env
	s.quit = func() {
		if cmd.ProcessState == nil {
			assert.NoError(t, cmd.Process.Signal(os.Interrupt))
			assert.NoError(t, cmd.Wait())
		}
	}
	s.awaitEnd = func() int {
		_ = cmd.Wait() // The status says how it ended.
		return cmd.ProcessState.ExitCode()
	}
	t.Cleanup(func() {
		if s.quit(); t.Failed() {
			t.Log("Tilt's output is in", s.log)
		}
	})
	return s
}

func (s *session) request(ctx context.Context, method, path, body string, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s: %s", response.Status, text))
	}
	return json.Unmarshal(text, into)
}

// resource is a row of the UI.
type resource struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Status struct {
		UpdateStatus string
		// BuildHistory has the latest first.
		BuildHistory []struct{ StartTime time.Time }
	}
}

// waitForResource returns a resource once Tilt has it, and done accepts it.
func (s *session) waitForResource(t testing.TB, timeout time.Duration, name string, done func(resource) bool) resource {
	t.Helper()
	return suite.WaitFor(t, timeout, func(ctx context.Context) (resource, error) {
		var view struct{ UIResources []resource }
		err := s.request(ctx, http.MethodGet, "/api/view", "", &view)
		if i := slices.IndexFunc(view.UIResources, func(r resource) bool { return r.Metadata.Name == name }); i >= 0 {
			return view.UIResources[i], err
		}
		return resource{}, errors.Join(err, fmt.Errorf("there is no resource %s", name))
	}, done)
}

// waitForBuild waits for a build that began after a time, with none to follow, and checks its outcome.
func (s *session) waitForBuild(t testing.TB, name string, after time.Time, outcome string) {
	t.Helper()
	built := s.waitForResource(t, buildTimeout, name, func(r resource) bool {
		builds := r.Status.BuildHistory
		return slices.Contains([]string{"ok", "error"}, r.Status.UpdateStatus) && len(builds) > 0 && builds[0].StartTime.After(after)
	})
	require.Equal(t, outcome, built.Status.UpdateStatus, "%s\n%s", name, run(t, "cat", s.log))
}

func (s *session) waitForFirstBuilds(t testing.TB) {
	t.Helper()
	for _, name := range []string{"(Tiltfile)", "manager", "inspector"} {
		s.waitForBuild(t, name, time.Time{}, "ok")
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
	require.NoError(t, s.request(t.Context(), http.MethodGet, route, "", &buttons))
	for _, button := range buttons.Items {
		if button.Spec.Text == text && button.Spec.Location.ComponentID == resource {
			click := fmt.Sprintf(`{"status": {"lastClickedAt": %q}}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
			require.NoError(t, s.request(t.Context(), http.MethodPatch, route+"/"+button.Metadata.Name+"/status", click, &struct{}{}))
			return
		}
	}
	require.FailNow(t, "no such button", "%s has no %q", resource, text)
}

// waitForOutput waits for a line in a resource's log.
func (s *session) waitForOutput(t *testing.T, resource, pattern string) {
	t.Helper()
	suite.WaitForFile(t, suite.ClusterTimeout, s.log, resource+" │ .*"+pattern)
}
