package checksum

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	firstBackoff   = 30 * time.Second
	longestBackoff = 5 * time.Minute
	// longestKept is how long a file waits for those who asked for it. They may be gone.
	longestKept = 5 * time.Minute
)

// Request asks for the digest that the file at FileURL gives for the image at ImageURL.
type Request struct {
	// Asker tells one caller from the others, such as by a machine's UID.
	Asker             string
	FileURL, ImageURL string
	// Wake is called when it is time to ask again. It must not block.
	Wake func()
}

// Answer is a "sha256:" or "sha512:" digest, or else an error that stands until RetryAfter is over.
type Answer struct {
	Digest     string
	Err        error
	RetryAfter time.Duration
	// Started is when the work on it began.
	Started time.Time
}

// Resolver fetches checksum files in the background, and spares a server that
// has just failed. It is safe for concurrent use.
type Resolver struct {
	ctx    context.Context
	client *http.Client

	mu sync.Mutex
	// running has the fetch of each URL that is under way.
	running map[string]*fetch
	// awaited has the fetch that each asker has yet to collect.
	awaited  map[string]*fetch
	failures map[[2]string]failure
}

// fetch is one download. It serves only those who asked before it ended, since
// a file may change between one machine and the next.
type fetch struct {
	url            string
	wake           map[string]func()
	started, ended time.Time
	content        []byte
	err            error
}

func (f *fetch) expired() bool { return !f.ended.IsZero() && time.Since(f.ended) > longestKept }

type failure struct {
	err     error
	backoff time.Duration
	until   time.Time
}

// NewResolver returns a Resolver that trusts the system's roots and obeys the
// proxy variables. Its fetches end with ctx.
func NewResolver(ctx context.Context) *Resolver {
	return &Resolver{
		ctx: ctx, client: newClient(),
		running: map[string]*fetch{}, awaited: map[string]*fetch{}, failures: map[[2]string]failure{},
	}
}

// Resolve never waits for a server. Until done is true the caller waits for
// req.Wake, and asks again.
func (r *Resolver) Resolve(req Request) (answer Answer, done bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]string{req.FileURL, req.ImageURL}
	last := r.failures[key]
	if left := time.Until(last.until); left > 0 {
		delete(r.awaited, req.Asker)
		return Answer{Err: last.err, RetryAfter: left, Started: time.Now()}, true
	}
	f := r.awaited[req.Asker]
	if f == nil || f.url != req.FileURL || f.ended.IsZero() || f.expired() {
		r.join(req)
		return Answer{}, false
	}

	delete(r.awaited, req.Asker)
	delete(r.failures, key)
	answer.Started = f.started
	if answer.Digest, answer.Err = f.digestOf(req.ImageURL); answer.Err != nil {
		answer.RetryAfter = min(max(2*last.backoff, firstBackoff), longestBackoff)
		r.failures[key] = failure{err: answer.Err, backoff: answer.RetryAfter, until: time.Now().Add(answer.RetryAfter)}
	}
	return answer, true
}

// join adds the asker to the fetch of its URL, which it starts if need be.
func (r *Resolver) join(req Request) {
	f := r.running[req.FileURL]
	if f == nil {
		f = &fetch{url: req.FileURL, wake: map[string]func(){}, started: time.Now()}
		r.running[f.url] = f
		go r.run(f)
	}
	f.wake[req.Asker], r.awaited[req.Asker] = req.Wake, f
}

func (r *Resolver) run(f *fetch) {
	content, err := r.download(f.url)

	r.mu.Lock()
	f.content, f.err, f.ended = content, err, time.Now()
	delete(r.running, f.url)
	maps.DeleteFunc(r.awaited, func(_ string, f *fetch) bool { return f.expired() })
	maps.DeleteFunc(r.failures, func(_ [2]string, f failure) bool { return time.Since(f.until) > longestBackoff })
	r.mu.Unlock()

	for _, wake := range f.wake {
		wake()
	}
}

func (f *fetch) digestOf(imageURL string) (string, error) {
	image, err := url.Parse(imageURL)
	if err != nil {
		return "", errors.New("the image's URL does not parse")
	}
	if f.err != nil {
		return "", f.err
	}
	return parse(f.content, fileNames(image))
}
