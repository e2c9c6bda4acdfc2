package medium

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/provider/internal/semaphore"
)

const (
	// MaxImageSize bounds one base image.
	MaxImageSize = 512 << 20
	// maxKeptSize and maxKept bound the images on disk. The one that was opened longest ago goes first.
	maxKeptSize = 1 << 30
	maxKept     = 16
	// maxDownloads bounds the disk that downloads take on top of that.
	maxDownloads = 2
	// answerLife is how long the outcome of a fetch stands, so that a fleet that starts at once causes one.
	answerLife = 10 * time.Second
)

var errReplaced = errors.New("its server has another image than when the medium was inserted; the next boot uses that")

// Image is a base image on disk.
type Image struct {
	*bootmedium.Base
	// Digest is its SHA-256, in hex.
	Digest string

	// file has no name, so nothing is left behind however the manager ends.
	file *os.File
	url  string
	// etag and modified are the server's validators, for asking whether the image has changed.
	etag, modified string
}

// Images fetches base images and keeps them, for all readers. It is safe for concurrent use.
type Images struct {
	ctx       context.Context
	dir       string
	client    *http.Client
	downloads semaphore.PerKey[struct{}]
	// maxSize and now are fields for the sake of tests.
	maxSize int64
	now     func() time.Time

	mu sync.Mutex
	// kept is in the order of use, the latest last.
	kept    []*Image
	fetches map[string]*fetch
}

// fetch is a download that is under way, or has ended within answerLife.
type fetch struct {
	done  chan struct{}
	ended time.Time
	image *Image
	err   error
}

// NewImages returns a cache that keeps its files in dir, until ctx ends.
func NewImages(ctx context.Context, dir string) *Images {
	s := &Images{ctx: ctx, dir: dir, client: newClient(), maxSize: MaxImageSize, now: time.Now, fetches: map[string]*fetch{}}
	s.downloads.Limit = maxDownloads
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for len(s.kept) > 0 {
			s.dropOldest()
		}
	})
	return s
}

// Latest returns the image that is at a URL. Errors repeat neither the URL nor anything that its server sent.
func (s *Images) Latest(ctx context.Context, url string) (*Image, error) {
	f := s.start(url)
	select {
	case <-f.done:
		return f.image, f.err
	case <-ctx.Done():
		return nil, fmt.Errorf("it is still being fetched: %w", ctx.Err())
	}
}

// Pinned returns the image with a digest, and asks the URL only if that is not kept.
func (s *Images) Pinned(ctx context.Context, url, digest string) (*Image, error) {
	s.mu.Lock()
	image := s.use(func(kept *Image) bool { return kept.url == url && kept.Digest == digest })
	s.mu.Unlock()
	if image != nil {
		return image, nil
	}
	image, err := s.Latest(ctx, url)
	if err == nil && image.Digest != digest {
		return nil, errReplaced
	}
	return image, err
}

// start returns the fetch of a URL. It outlives its callers, so a BMC that gives up waiting finds the image when it asks again.
func (s *Images) start(url string) *fetch {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, f := range s.fetches {
		if !f.ended.IsZero() && (s.now().Sub(f.ended) >= answerLife || f.image != nil && !slices.Contains(s.kept, f.image)) {
			delete(s.fetches, key)
		}
	}
	if f := s.fetches[url]; f != nil {
		return f
	}
	f, last := &fetch{done: make(chan struct{})}, s.use(func(kept *Image) bool { return kept.url == url })
	s.fetches[url] = f
	go func() {
		defer close(f.done)
		image, err := s.download(url, last)
		s.mu.Lock()
		defer s.mu.Unlock()
		if f.ended, f.err = s.now(), err; err == nil {
			f.image, f.err = s.keep(image, last)
		}
	}()
	return f
}

// use returns the latest image that matches, or nil, and makes it the last to be dropped.
func (s *Images) use(matches func(*Image) bool) *Image {
	for i, image := range slices.Backward(s.kept) {
		if matches(image) {
			s.kept = append(slices.Delete(s.kept, i, i+1), image)
			return image
		}
	}
	return nil
}

// keep returns the kept image that equals a downloaded one. That is last itself if the server said that nothing has changed.
func (s *Images) keep(image, last *Image) (*Image, error) {
	same := s.use(func(kept *Image) bool { return kept.url == image.url && kept.Digest == image.Digest })
	switch {
	case image == last && same == nil:
		return nil, errors.New("the manager had no room to keep it; use fewer different base images at once")
	case image == last:
		return same, nil
	case s.ctx.Err() != nil:
		_ = image.file.Close()
		return nil, s.ctx.Err()
	case same != nil:
		// Only the fetch of this URL reads these, and there is one at a time.
		same.etag, same.modified = image.etag, image.modified
		_ = image.file.Close()
		return same, nil
	}
	size := image.Size()
	for _, kept := range s.kept {
		size += kept.Size()
	}
	for s.kept = append(s.kept, image); len(s.kept) > maxKept || size > maxKeptSize; s.dropOldest() {
		size -= s.kept[0].Size()
	}
	return image, nil
}

// dropOldest also ends the reads of that image, which would otherwise hold its disk space.
func (s *Images) dropOldest() {
	_ = s.kept[0].file.Close()
	s.kept = slices.Delete(s.kept, 0, 1)
}
