package checksum

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var right, wrong = strings.Repeat("ab", 32), strings.Repeat("cd", 32)

func TestParse(t *testing.T) {
	for name, content := range map[string]string{
		"bare":      "# made today\n" + strings.ToUpper(right) + "\n",
		"text":      wrong + "  other.raw\n" + right + "  os.raw\n",
		"binary":    right + " *./os.raw",
		"tagged":    "-----BEGIN PGP SIGNED MESSAGE-----\nSHA256 (os.raw) = " + right,
		"Windows":   "\uFEFF" + right + "  os.raw\r\n\r\n",
		"duplicate": right + "  os.raw\nSHA256 (os.raw) = " + right,
	} {
		digest, err := parse(content, "os.raw")
		assert.NoError(t, err, name)
		assert.Equal(t, "sha256:"+right, digest, name)
	}
	for content, want := range map[string]string{
		"":                       "no SHA-256",
		right + "  old/os.raw":   "no SHA-256",
		right + "ff  os.raw":     "no SHA-256",
		right + "\n" + wrong:     "no SHA-256",
		"#" + right + "  os.raw": "no SHA-256",
		right + "  os.raw\n" + wrong + "  os.raw": "two different",
	} {
		_, err := parse(content, "os.raw")
		assert.ErrorContains(t, err, want, content)
	}
}

func TestResolve(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/sums":
			fmt.Fprintln(w, right+"  os.raw")
		case "/large":
			fmt.Fprint(w, right+strings.Repeat("\n", maxFileSize))
		case "/moved":
			http.Redirect(w, r, "/sums", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/away":
			http.Redirect(w, r, "https://127.0.0.1:1/private", http.StatusFound)
		default:
			http.Error(w, "private", http.StatusForbidden)
		}
	}))
	defer server.Close()
	const image = "http://127.0.0.1:1/images/os.raw?signature=x"

	_, _, err := NewResolver().Resolve(t.Context(), server.URL+"/sums", image)
	require.ErrorContains(t, err, "not trusted")

	r := NewResolver()
	r.client.Transport = server.Client().Transport
	digest, _, err := r.Resolve(t.Context(), server.URL+"/moved", image)
	require.NoError(t, err)
	assert.Equal(t, "sha256:"+right, digest)

	for url, want := range map[string]string{
		server.URL + "/large":  "larger than 64 KiB",
		server.URL + "/loop":   "redirects",
		server.URL + "/away":   "redirects",
		server.URL + "/denied": "HTTP 403",
		strings.Replace(server.URL, "//", "//me:private@", 1): "no user",
	} {
		_, retryAfter, err := r.Resolve(t.Context(), url, image)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "private")
		assert.Equal(t, firstBackoff, retryAfter)
	}

	denied := [2]string{server.URL + "/denied", image}
	before := requests.Load()
	_, _, err = r.Resolve(t.Context(), denied[0], image)
	require.ErrorContains(t, err, "HTTP 403")
	assert.Equal(t, before, requests.Load(), "the server is spared until the time is up")
	r.failures[denied] = failure{backoff: firstBackoff, until: time.Now()}
	_, retryAfter, _ := r.Resolve(t.Context(), denied[0], image)
	assert.Equal(t, 2*firstBackoff, retryAfter)
}
