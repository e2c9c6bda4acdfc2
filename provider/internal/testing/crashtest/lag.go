package crashtest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Lag holds back every event of a manager's watches until it is released.
//
// It outlasts the manager. The next one starts from what the last had been
// shown, like a standby replica that takes the lead with its caches behind.
type Lag struct {
	ctx   context.Context
	order []string

	mu      sync.Mutex
	changed *sync.Cond
	feeds   map[string]*feed
}

// feed is the API server's watch of one resource.
type feed struct {
	header http.Header
	// synced is the bookmark that tells a cache that it is full.
	synced []byte
	events [][]byte
	// shown is how many of the events have been released.
	shown int
}

// NewLag returns a Lag that works until ctx ends. The events of the resources in
// order are released in that order, and after those of all others. So the last
// one's cache lags behind every other.
func NewLag(ctx context.Context, order ...string) *Lag {
	l := &Lag{ctx: ctx, order: order, feeds: map[string]*feed{}}
	l.changed = sync.NewCond(&l.mu)
	return l
}

// Release lets one event through. It returns false if none is waiting.
func (l *Lag) Release() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	var next *feed
	best := len(l.order)
	for resource, f := range l.feeds {
		if rank := slices.Index(l.order, resource); f.shown < len(f.events) && rank < best {
			next, best = f, rank
		}
	}
	if next == nil {
		return false
	}
	next.shown++
	l.changed.Broadcast()
	return true
}

// Wrap is a rest.Config.WrapTransport, for a manager that serves one namespace.
func (l *Lag) Wrap(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		query := r.URL.Query()
		if query.Get("watch") != "true" {
			return next.RoundTrip(r)
		}
		if query.Get("sendInitialEvents") != "true" {
			return nil, fmt.Errorf("cannot delay %s, which does not begin with the objects that exist", r.URL)
		}
		f, err := l.feed(next, r)
		if err != nil {
			return nil, err
		}
		reader, writer := io.Pipe()
		go l.replay(r.Context(), f, writer)
		return &http.Response{StatusCode: http.StatusOK, Header: f.header.Clone(), Body: reader, Request: r}, nil
	})
}

// feed returns the watch that r asks for, and opens it if r is the first to.
func (l *Lag) feed(next http.RoundTripper, r *http.Request) (*feed, error) {
	resource := path.Base(r.URL.Path)
	l.mu.Lock()
	f := l.feeds[resource]
	l.mu.Unlock()
	if f != nil {
		return f, nil
	}

	// As JSON, each event is one line.
	r = r.Clone(l.ctx)
	accepted := slices.DeleteFunc(strings.Split(r.Header.Get("Accept"), ","), func(mediaType string) bool {
		return !strings.Contains(mediaType, "json")
	})
	r.Header.Set("Accept", strings.Join(accepted, ","))
	response, err := next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, fmt.Errorf("watching %s: %s", resource, response.Status)
	}
	f = &feed{header: response.Header}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.feeds[resource] = f
	go l.collect(f, response.Body)
	return f, nil
}

func (l *Lag) collect(f *feed, body io.ReadCloser) {
	defer body.Close()
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		l.mu.Lock()
		if !bytes.HasPrefix(line, []byte(`{"type":"BOOKMARK"`)) {
			f.events = append(f.events, line)
		} else if f.synced == nil {
			f.synced, f.shown = line, len(f.events)
			l.changed.Broadcast()
		}
		l.mu.Unlock()
	}
}

// replay fills a cache with the events released so far, and then sends each as it is released.
func (l *Lag) replay(ctx context.Context, f *feed, to *io.PipeWriter) {
	defer to.Close()
	defer context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changed.Broadcast()
	})()
	for sent, filled := 0, false; ; filled = true {
		l.mu.Lock()
		for ctx.Err() == nil && (f.synced == nil || filled && sent == f.shown) {
			l.changed.Wait()
		}
		batch := bytes.Join(f.events[sent:f.shown], nil)
		if sent = f.shown; !filled {
			batch = append(batch, f.synced...)
		}
		l.mu.Unlock()
		if _, err := to.Write(batch); err != nil || ctx.Err() != nil {
			return
		}
	}
}
