package medium

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/bootmedium/bootmediumtest"
)

// imageServer serves a base image whose payload has as many bytes as its version.
type imageServer struct {
	*httptest.Server
	version, requests, downloads atomic.Int32
}

func serveImage(t *testing.T) *imageServer {
	s := &imageServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version := s.version.Load()
		etag := fmt.Sprintf(`"%d"`, version)
		if s.requests.Add(1); r.Header.Get("If-None-Match") != etag {
			s.downloads.Add(1)
		}
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(bootmediumtest.Base(int(version))))
	}))
	t.Cleanup(s.Close)
	return s
}

// newImages also returns a function that lets the outcomes of fetches expire.
func newImages(t *testing.T) (_ *Images, later func()) {
	s, now := NewImages(t.Context(), t.TempDir()), time.Now()
	s.now = func() time.Time { return now }
	return s, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		now = now.Add(answerLife)
	}
}

func latest(t *testing.T, s *Images, url string) *Image {
	t.Helper()
	image, err := s.Latest(t.Context(), url)
	require.NoError(t, err)
	return image
}

func TestAnImageIsFetchedOnceForAllReaders(t *testing.T) {
	server := serveImage(t)
	s, later := newImages(t)
	var readers sync.WaitGroup
	for range 50 {
		readers.Go(func() {
			_, err := s.Latest(t.Context(), server.URL)
			assert.NoError(t, err)
		})
	}
	readers.Wait()
	first := latest(t, s, server.URL)
	assert.EqualValues(t, 1, server.requests.Load())

	later()
	assert.Same(t, first, latest(t, s, server.URL))
	assert.EqualValues(t, 2, server.requests.Load())
	assert.EqualValues(t, 1, server.downloads.Load())
	left, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	assert.Empty(t, left, "a crash would leave these behind")
}

func TestAnOlderFileReplacesANewerOne(t *testing.T) {
	var age atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		age := int(age.Load())
		http.ServeContent(w, r, "", time.Date(2020-age, 1, 1, 0, 0, 0, 0, time.UTC), bytes.NewReader(bootmediumtest.Base(age)))
	}))
	t.Cleanup(server.Close)
	s, later := newImages(t)
	newer := latest(t, s, server.URL)
	later()
	assert.Same(t, newer, latest(t, s, server.URL))
	age.Add(1)
	later()
	assert.NotEqual(t, newer.Digest, latest(t, s, server.URL).Digest)
}

func TestAFileThatWasOnlyTouchedIsFetchedOnceMore(t *testing.T) {
	server := serveImage(t)
	s, later := newImages(t)
	latest(t, s, server.URL).etag = `"before"`
	for range 3 {
		later()
		latest(t, s, server.URL)
	}
	assert.EqualValues(t, 2, server.downloads.Load())
}

func TestAProxyIsNotAskedForALinkLocalAddress(t *testing.T) {
	choose := newClient().Transport.(*http.Transport).Proxy
	for url, want := range map[string]error{"http://169.254.0.1/": errLinkLocal, "https://[fe80::1]:8443/": errLinkLocal, "http://127.0.0.1/": nil} {
		_, err := choose(httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		assert.ErrorIs(t, err, want, url)
	}
}

func TestARunKeepsTheImageThatItBeganWith(t *testing.T) {
	server := serveImage(t)
	s, later := newImages(t)
	old := latest(t, s, server.URL)
	server.version.Add(1)
	later()
	assert.NotEqual(t, old.Digest, latest(t, s, server.URL).Digest)
	pinned, err := s.Pinned(t.Context(), server.URL, old.Digest)
	require.NoError(t, err)
	assert.Same(t, old, pinned)

	replica, _ := newImages(t)
	_, err = replica.Pinned(t.Context(), server.URL, old.Digest)
	assert.ErrorIs(t, err, errReplaced, "a BMC must not get pieces of two images")
}

func TestTheImageThatWasUsedLongestAgoIsDropped(t *testing.T) {
	server := serveImage(t)
	s, _ := newImages(t)
	used, unused := latest(t, s, server.URL+"/used"), latest(t, s, server.URL+"/unused")
	for i := range maxKept - 1 {
		_, err := s.Pinned(t.Context(), used.url, used.Digest)
		require.NoError(t, err)
		latest(t, s, fmt.Sprint(server.URL, "/", i))
	}
	_, err := used.file.Stat()
	assert.NoError(t, err)
	_, err = unused.file.Stat()
	assert.ErrorIs(t, err, os.ErrClosed)
	assert.NotSame(t, unused, latest(t, s, unused.url))
}

func TestWhatIsNoBaseImageIsRefusedAndNotRepeated(t *testing.T) {
	const private, limit = "private", 1 << 20
	elsewhere := serveImage(t)
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP 403":                    func(w http.ResponseWriter, _ *http.Request) { http.Error(w, private, http.StatusForbidden) },
		bootmedium.ErrNotBase.Error(): func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(private, 10000)) },
		"larger than 1 MiB":           func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(bootmediumtest.Base(limit)) },
		"larger than":                 func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(limit+1)) },
		"broke off":                   func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") },
		"cannot reach":                func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"another origin": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+"/"+private, http.StatusFound)
		},
	} {
		server := httptest.NewServer(handler)
		s, _ := newImages(t)
		s.maxSize = limit
		_, err := s.Latest(t.Context(), server.URL+"/?signature="+private)
		server.Close()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), private)
		assert.Empty(t, s.kept)
	}
	assert.Zero(t, elsewhere.requests.Load())
}

func TestADirectoryThatCannotBeWrittenNamesTheFlag(t *testing.T) {
	_, err := NewImages(t.Context(), filepath.Join(t.TempDir(), "absent")).Latest(t.Context(), serveImage(t).URL)
	assert.ErrorContains(t, err, "--media-cache-dir")
}

func TestLinkLocalPeersAreRefused(t *testing.T) {
	for _, address := range []string{"169.254.0.1:80", "[::ffff:169.254.0.1]:80", "[fe80::1%eth0]:443"} {
		assert.ErrorIs(t, checkPeer(address), errLinkLocal, address)
	}
	assert.NoError(t, checkPeer("127.0.0.1:80"))
}
