package fleet

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/transport"
)

// request is one that went to the API server. Only a write has a body.
type request struct {
	Method, Path, ContentType, Accept string
	Body                              []byte
	Status                            int
	Answered                          time.Time
}

func (r request) isEvent() bool { return strings.Contains(r.Path, "/events") }

// isWrite leaves out the renewals of the leader's lease.
func (r request) isWrite() bool {
	return r.Method != http.MethodGet && !strings.Contains(r.Path, "/leases")
}

// recordTo writes each request that got an answer to out.
func recordTo(out io.Writer) transport.WrapperFunc {
	var mu sync.Mutex
	encoder := gob.NewEncoder(out)
	return func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err != nil {
				return nil, err
			}
			record := request{Method: r.Method, Path: r.URL.Path, Status: response.StatusCode, Answered: time.Now()}
			if r.GetBody != nil {
				body, _ := r.GetBody() // It is in memory.
				record.Body, _ = io.ReadAll(body)
				record.ContentType, record.Accept = r.Header.Get("Content-Type"), r.Header.Get("Accept")
			}
			mu.Lock()
			defer mu.Unlock()
			return response, encoder.Encode(record)
		})
	}
}

// requests returns those that were answered after since.
func (r *replica) requests(since time.Time) (all []request) {
	file, err := os.Open(r.Requests)
	require.NoError(r.t, err)
	defer file.Close()
	for decoder := gob.NewDecoder(bufio.NewReader(file)); ; {
		var next request
		// The last one may be half written.
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return all
		} else if require.NoError(r.t, err); next.Answered.After(since) {
			all = append(all, next)
		}
	}
}

// awaitQuiet returns once the manager has written nothing for a while.
func (r *replica) awaitQuiet() {
	const quiet = 2 * time.Second
	require.Eventually(r.t, func() bool {
		return !slices.ContainsFunc(r.requests(time.Now().Add(-quiet)), request.isWrite)
	}, timeout, quiet/2, "the manager does not stop writing")
}

func count(requests []request, fits func(request) bool) (n float64) {
	for _, r := range requests {
		if fits(r) {
			n++
		}
	}
	return n
}
