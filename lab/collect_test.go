package lab

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

const known = "open sesame, please"

// fakeLab returns a lab that seems to run, with these in place of its supervisor and API server.
func fakeLab(t *testing.T, supervisor func(context.Context, *Lab, control.Op) (any, error), api http.HandlerFunc) *Lab {
	l := ended(t)
	lock, err := l.paths.Lock()
	require.NoError(t, err)
	owner, err := state.Me()
	require.NoError(t, err)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: l.paths.Socket()})
	require.NoError(t, err)
	server, served := httptest.NewServer(api), make(chan error)
	go func() {
		served <- control.Serve(t.Context(), listener, func(ctx context.Context, call control.Call) (any, error) {
			return supervisor(ctx, l, call.Op)
		})
	}()
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, errors.Join(<-served, lock.Close()))
	})
	require.NoError(t, errors.Join(
		l.paths.SaveSpec(state.Spec{Owner: owner, Clusters: 1, Hosts: state.DefaultHosts(1)}), l.paths.SaveProcesses(state.Process{}),
		os.WriteFile(l.Kubeconfig(), fmt.Appendf(nil,
			`{apiVersion: v1, kind: Config, clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: mgmt, context: {cluster: c}}]}`, server.URL), 0o600),
	))
	return l
}

func healthy(_ context.Context, l *Lab, op control.Op) (any, error) {
	switch op {
	case control.Describe:
		return control.Description{Ready: true, Accelerator: "TCG"}, nil
	case control.Status:
		return control.LabStatus{Hosts: []control.Host{{Name: "host-0"}}, Unplaced: []control.UnplacedMachine{{Name: "m"}}}, nil
	case control.Secrets:
		return []string{known}, nil
	case control.DumpLogs:
		return nil, os.WriteFile(l.paths.Log("mgmt-pods"), []byte("said "+known+"\n"), 0o600)
	}
	return nil, nil
}

func oneOfEach(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "ThingList", "items": [{"note": %q, "metadata": {"name": %q, "managedFields": [{}],
"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "a": "b"}}}]}`, known, path.Base(r.URL.Path))
}

func collected(t *testing.T, l *Lab, timeout time.Duration) (files map[string]string) {
	name := filepath.Join(t.TempDir(), "a.tar.gz")
	missing, err := l.collect(t.Context(), name, timeout)
	require.NoError(t, err)
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	info, err := file.Stat()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	zip, err := gzip.NewReader(file)
	require.NoError(t, err)
	files = map[string]string{}
	for archive := tar.NewReader(zip); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		files[strings.TrimPrefix(header.Name, "b7lab-mine/")] = string(content)
	}
	assert.Equal(t, strings.Join(missing, "\n"), strings.TrimSpace(files["missing.txt"]))
	assert.Equal(t, "beskar7.token=[secret] quiet\n", files["logs/console-host-0.log"])
	assert.Contains(t, files["doctor.txt"], "failure: helper files")
	return files
}

func TestCollectFromARunningLab(t *testing.T) {
	files := collected(t, fakeLab(t, healthy, oneOfEach), time.Minute)
	assert.Equal(t, []string{
		"doctor.txt", "logs/console-host-0.log", "logs/mgmt-pods.log", "mgmt/beskar7clusters.json", "mgmt/beskar7machines.json",
		"mgmt/clusters.json", "mgmt/events.json", "mgmt/machines.json", "mgmt/physicalhosts.json", "mgmt/pods.json", "spec.json", "status.json",
	}, slices.Sorted(maps.Keys(files)))
	assert.Equal(t, "said [secret]\n", files["logs/mgmt-pods.log"])
	for _, part := range []string{`"accelerator": "TCG"`, `"name": "host-0"`, `"name": "m"`} {
		assert.Contains(t, files["status.json"], part)
	}
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Thing", "note": "[secret]",
		"metadata": {"name": "pods", "annotations": {"a": "b"}}}]}`, files["mgmt/pods.json"])
}

func TestCollectGoesOnAfterErrors(t *testing.T) {
	files := collected(t, fakeLab(t, func(ctx context.Context, l *Lab, op control.Op) (any, error) {
		if op == control.Secrets {
			return nil, errors.New("unknown")
		}
		return healthy(ctx, l, op)
	}, func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == "physicalhosts" {
			http.NotFound(w, r)
			return
		}
		oneOfEach(w, r)
	}), time.Minute)
	assert.Regexp(t, "^the cluster mgmt: physicalhosts: .*\nthe lab's list of secrets.*: unknown\n$", files["missing.txt"])
	assert.Contains(t, files, "mgmt/events.json")
}

func TestCollectFromALabThatHangs(t *testing.T) {
	files := collected(t, fakeLab(t, func(context.Context, *Lab, control.Op) (any, error) {
		<-t.Context().Done()
		return nil, nil
	}, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }), 50*time.Millisecond)
	assert.Contains(t, files["missing.txt"], "pods, events: the API server does not answer")
	assert.Contains(t, files["missing.txt"], "nodes and pods: no answer in 50ms")
	assert.Contains(t, files, "spec.json")
}

func TestCollectFromALabThatHasEnded(t *testing.T) {
	l := ended(t)
	require.NoError(t, os.Symlink("console-host-0.log", l.paths.Log("link")))
	files := collected(t, l, time.Minute)
	assert.Len(t, files, 3)
	assert.Contains(t, files["missing.txt"], "only patterns have found them: the lab is not running")
	assert.Contains(t, files["missing.txt"], "link.log: it is no regular file")
}

func TestAnInterruptedCollectLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	_, err := ended(t).Collect(ctx, filepath.Join(dir, "a.tar.gz"))
	require.ErrorIs(t, err, context.Canceled)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
