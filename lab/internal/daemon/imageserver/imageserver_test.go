package imageserver

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

func newServer(t *testing.T) (*Server, *strings.Builder) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"image", "unlisted"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("0123456789"), 0o600))
	}
	log := &strings.Builder{}
	return New(map[string]string{"/os.raw": filepath.Join(dir, "image"), "/gone.raw": filepath.Join(dir, "gone")}, log), log
}

func TestRequests(t *testing.T) {
	for name, test := range map[string]struct {
		method, target, part string
		status               int
		body, logged         string
	}{
		"whole file":     {"GET", "/os.raw", "", 200, "0123456789", "GET /os.raw 200, 10 bytes in "},
		"resumed":        {"GET", "/os.raw", "bytes=6-", 206, "6789", `206, 4 bytes in \S+, range "bytes=6-"`},
		"head":           {"HEAD", "/os.raw", "", 200, "", "HEAD /os.raw 200, 0 bytes"},
		"unlisted file":  {"GET", "/os.raw/../unlisted", "", 404, "404 page not found\n", " 404, "},
		"forged line":    {"GET", "/a%0Ab", "", 404, "404 page not found\n", "GET /a%0Ab 404"},
		"write":          {"PUT", "/os.raw", "", 405, "images are read-only\n", "PUT /os.raw 405"},
		"vanished image": {"GET", "/gone.raw", "", 500, "the image cannot be read\n", "failed: open .*gone: no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			server, log := newServer(t)
			request := httptest.NewRequestWithContext(t.Context(), test.method, test.target, nil)
			request.Header.Set("Range", test.part)
			response := httptest.NewRecorder()
			server.ServeHTTP(response, request)

			assert.Equal(t, test.status, response.Code)
			assert.Equal(t, test.body, response.Body.String())
			assert.Regexp(t, test.logged, log.String())
			assert.Contains(t, log.String(), request.RemoteAddr)
			assert.Equal(t, 1, strings.Count(log.String(), "\n"))
		})
	}
}

// leavingClient takes three bytes and hangs up.
type leavingClient struct{ http.ResponseWriter }

func (leavingClient) Write([]byte) (int, error) { return 3, errors.New("connection reset") }

func TestABrokenDownloadIsLoggedAsSuch(t *testing.T) {
	server, log := newServer(t)
	server.ServeHTTP(leavingClient{httptest.NewRecorder()}, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/os.raw", nil))
	assert.Regexp(t, `200, 3 bytes in \S+, failed: connection reset`, log.String())
}

func TestAHostIsKnownThroughAnyOfItsNICs(t *testing.T) {
	server, _ := newServer(t)
	first := server.Client(network.HostAddress(0), func(journal.Event) {})
	server.Client(network.HostAddress(1), func(journal.Event) {})
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, OSPrefix+"a.raw", nil)
	request.RemoteAddr = netip.AddrPortFrom(network.OtherNIC(network.HostAddress(0), 1), 1024).String()
	assert.Same(t, first, server.clientOf(request))
}
