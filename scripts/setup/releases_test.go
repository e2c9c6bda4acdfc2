package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const program = "the program"

// withUpstream returns a machine without conda that downloads from a local server.
func withUpstream(t *testing.T, routes map[string]http.HandlerFunc) *fixture {
	mux := http.NewServeMux()
	for path, handler := range routes {
		if handler != nil {
			mux.Handle(path, handler)
		}
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	f := newFixture(t)
	f.openBox(t)
	f.releases = releases{kubernetes: server.URL + "/k8s", tilt: server.URL + "/tilt", maxSize: 4096, timeout: time.Minute}
	return f
}

func serve(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// assertDownload expects the program, or else an error and no file.
func (f *fixture) assertDownload(t *testing.T, wanted tool, wantErr string) {
	err := f.installTools(t.Context(), []tool{wanted}, &tally{})
	if wantErr != "" {
		require.ErrorContains(t, err, wantErr)
		assert.NoFileExists(t, f.box.path(wanted.name))
		return
	}
	require.NoError(t, err)
	assert.Equal(t, program, f.content(t, wanted.name))
	_, err = exec.LookPath(f.box.path(wanted.name))
	assert.NoError(t, err, "it must be executable")
}

func TestKubernetesFromUpstream(t *testing.T) {
	const path = "/k8s/v" + kubernetesVersion + "/bin/linux/" + runtime.GOARCH + "/kubectl"
	good, huge := serve(digest(program)), strings.Repeat("x", 4097)
	truncated := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, program)
	}
	for name, test := range map[string]struct {
		file, checksum http.HandlerFunc
		want           string
	}{
		"good":                  {serve(program), good, ""},
		"checksum from Windows": {serve(program), serve("\ufeff" + strings.ToUpper(digest(program)) + " *kubectl\r\n"), ""},
		"wrong checksum":        {serve("another program"), good, "but upstream published " + digest(program)},
		"no file":               {nil, good, "kubectl answered 404 Not Found"},
		"no checksum":           {serve(program), nil, "kubectl.sha256 answered 404 Not Found"},
		"empty checksum":        {serve(program), serve(""), "holds no SHA-256 for kubectl"},
		"a portal's page":       {serve(program), serve("<html>\nSign in\n</html>"), "holds no SHA-256 for kubectl"},
		"truncated":             {truncated, good, "unexpected EOF"},
		"too large":             {serve(huge), serve(digest(huge)), "larger than 4096 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			f := withUpstream(t, map[string]http.HandlerFunc{path: test.file, path + ".sha256": test.checksum})
			f.assertDownload(t, f.kubernetes("kubectl", kubernetesVersion), test.want)
		})
	}
}

func TestAStalledDownloadEnds(t *testing.T) {
	f := withUpstream(t, map[string]http.HandlerFunc{"/": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})
	f.releases.timeout = 10 * time.Millisecond
	assert.ErrorContains(t, f.installTools(t.Context(), []tool{f.tilt()}, &tally{}), "deadline exceeded")
}

func TestTiltFromUpstream(t *testing.T) {
	const directory = "/tilt/v" + tiltVersion + "/"
	name := "tilt." + tiltVersion + ".linux." + map[string]string{"amd64": "x86_64", "arm64": "arm64"}[runtime.GOARCH] + ".tar.gz"
	for title, test := range map[string]struct {
		files fstest.MapFS
		want  string
	}{
		"good":               {fstest.MapFS{"LICENSE": {}, "tilt": {Data: []byte(program)}}, ""},
		"no program in it":   {fstest.MapFS{"LICENSE": {}}, "looking for tilt in the release's archive"},
		"huge when unpacked": {fstest.MapFS{"tilt": {Data: make([]byte, 8192)}}, "unexpected EOF"},
	} {
		t.Run(title, func(t *testing.T) {
			archive := gzippedTar(t, test.files)
			checksums := digest("other") + "  tilt.mac.tar.gz\n" + digest(archive) + "  " + name + "\n"
			f := withUpstream(t, map[string]http.HandlerFunc{directory + name: serve(archive), directory + "checksums.txt": serve(checksums)})
			f.assertDownload(t, f.tilt(), test.want)
		})
	}
}

func gzippedTar(t *testing.T, files fstest.MapFS) string {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(compressed)
	require.NoError(t, entries.AddFS(files))
	require.NoError(t, entries.Close())
	require.NoError(t, compressed.Close())
	return archive.String()
}
