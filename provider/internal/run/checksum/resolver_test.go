package checksum

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// await asks as a machine does: once, and again if it is woken.
func (r *Resolver) await(t *testing.T, fileURL, imageURL string) (string, time.Duration, error) {
	t.Helper()
	woken := make(chan struct{})
	req := Request{Asker: "m", FileURL: fileURL, ImageURL: imageURL, Wake: func() { close(woken) }}
	answer, done := r.Resolve(req)
	if !done {
		<-woken
		answer, done = r.Resolve(req)
	}
	require.True(t, done)
	return answer.Digest, answer.RetryAfter, answer.Err
}

// slowServer answers /hung never, and anything else after a second.
type slowServer struct{ requests atomic.Int32 }

func (s *slowServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.requests.Add(1)
	if req.URL.Path == "/hung" {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	time.Sleep(time.Second)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(right + "  os.raw"))}, nil
}

func simulate(t *testing.T, test func(*testing.T, *Resolver, *slowServer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r, server := NewResolver(t.Context()), &slowServer{}
		r.client.Transport = server
		test(t, r, server)
	})
}

func TestAHungServerIsAskedOnceForAllAndHoldsUpNobody(t *testing.T) {
	simulate(t, func(t *testing.T, r *Resolver, server *slowServer) {
		var woken atomic.Int32
		request := func(i int) Request {
			return Request{Asker: fmt.Sprint(i), FileURL: site + "/hung", ImageURL: image, Wake: func() { woken.Add(1) }}
		}
		start := time.Now()
		for i := range 100 {
			_, done := r.Resolve(request(i % 50))
			require.False(t, done)
		}
		_, _, err := r.await(t, site+"/sums", image)
		require.NoError(t, err)
		assert.Equal(t, time.Second, time.Since(start))
		assert.Zero(t, woken.Load())

		time.Sleep(fetchTimeout)
		assert.EqualValues(t, 50, woken.Load())
		for i := range 50 {
			answer, _ := r.Resolve(request(i))
			require.ErrorContains(t, answer.Err, "within 10s")
			assert.Equal(t, firstBackoff, answer.RetryAfter)
		}
		assert.EqualValues(t, 2, server.requests.Load())
		assert.Empty(t, r.awaited)
	})
}

func TestAFetchServesEachImageButNobodyWhoComesLater(t *testing.T) {
	simulate(t, func(t *testing.T, r *Resolver, server *slowServer) {
		ask := func(asker, path, imageURL string) (Answer, bool) {
			return r.Resolve(Request{Asker: asker, FileURL: site + path, ImageURL: imageURL, Wake: func() {}})
		}
		for _, asker := range []string{"listed", "unlisted", "edited", "paused", "deleted"} {
			ask(asker, "/sums", image)
		}
		time.Sleep(2 * time.Second)
		answer, _ := ask("unlisted", "/sums", site+"/other.raw")
		require.Error(t, answer.Err)
		answer, _ = ask("listed", "/sums", image)
		assert.Equal(t, "sha256:"+right, answer.Digest)
		assert.EqualValues(t, 1, server.requests.Load())

		_, done := ask("late", "/sums", image)
		assert.False(t, done)
		_, done = ask("edited", "/other", image)
		assert.False(t, done)
		time.Sleep(longestKept)
		_, done = ask("paused", "/sums", image)
		assert.False(t, done)
		time.Sleep(2 * time.Second)
		r.mu.Lock()
		defer r.mu.Unlock()
		assert.NotContains(t, r.awaited, "deleted")
	})
}
