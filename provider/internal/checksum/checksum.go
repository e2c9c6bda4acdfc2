// Package checksum reads the digest of an image from a checksum file on an
// HTTPS server. Its errors repeat nothing that the server sent: whoever writes a
// machine picks the URL, and must not get to read through the manager.
package checksum

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	fetchTimeout = 10 * time.Second
	maxFileSize  = 64 << 10
	maxRedirects = 3

	firstBackoff   = 30 * time.Second
	longestBackoff = 5 * time.Minute
)

var errRedirect = fmt.Errorf("the server redirects to another origin, or more than %d times; use the URL that serves the file itself", maxRedirects)

// Resolver fetches checksum files, and spares a server that has just failed.
// It is safe for concurrent use.
type Resolver struct {
	client *http.Client

	mu       sync.Mutex
	failures map[[2]string]failure
}

type failure struct {
	err     error
	backoff time.Duration
	until   time.Time
}

// NewResolver returns a Resolver that trusts the system's roots and obeys the
// proxy variables.
func NewResolver() *Resolver {
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &Resolver{
		failures: map[[2]string]failure{},
		client: &http.Client{
			Timeout: fetchTimeout,
			Transport: &http.Transport{
				Proxy:                  func(req *http.Request) (*url.URL, error) { return proxy(req.URL) },
				MaxResponseHeaderBytes: maxFileSize,
				TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
				DisableKeepAlives:      true,
			},
			CheckRedirect: func(req *http.Request, via []*http.Request) error {
				if len(via) > maxRedirects || origin(req.URL) != origin(via[0].URL) || req.URL.User != nil {
					return errRedirect
				}
				return nil
			},
		},
	}
}

// origin is the same however the host's case and a default port are written.
func origin(u *url.URL) [3]string {
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "443")}
}

// Resolve returns the "sha256:" digest that the file at fileURL gives for the
// image at imageURL. After an error it repeats that error until retryAfter is over.
func (r *Resolver) Resolve(ctx context.Context, fileURL, imageURL string) (digest string, retryAfter time.Duration, err error) {
	key := [2]string{fileURL, imageURL}
	r.mu.Lock()
	last := r.failures[key]
	r.mu.Unlock()
	if left := time.Until(last.until); left > 0 {
		return "", left, last.err
	}

	digest, err = r.resolve(ctx, fileURL, imageURL)

	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.failures, func(k [2]string, f failure) bool { return k == key || time.Since(f.until) > longestBackoff })
	if err != nil {
		retryAfter = min(max(2*last.backoff, firstBackoff), longestBackoff)
		r.failures[key] = failure{err: err, backoff: retryAfter, until: time.Now().Add(retryAfter)}
	}
	return digest, retryAfter, err
}

func (r *Resolver) resolve(ctx context.Context, fileURL, imageURL string) (string, error) {
	image, err := url.Parse(imageURL)
	if err != nil {
		return "", errors.New("the image's URL does not parse")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fileURL, nil)
	if err != nil || req.URL.Scheme != "https" || req.URL.User != nil {
		return "", errors.New("it must be an https URL with no user or password")
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return "", r.explain(err, "the server cannot be reached over TLS 1.2 or later; check the URL, and the manager's HTTPS_PROXY and NO_PROXY")
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the server answered HTTP %d; the file must exist and need no login", resp.StatusCode)
	}
	content, err := io.ReadAll(io.LimitReader(resp.Body, maxFileSize+1))
	if err != nil {
		return "", r.explain(err, "the download broke off")
	}
	if len(content) > maxFileSize {
		return "", fmt.Errorf("the file is larger than %d KiB; the URL must name a list of checksums, not the image", maxFileSize>>10)
	}
	return parse(content, fileNames(image))
}

// explain replaces an error of the fetch, whose text may quote the server.
func (r *Resolver) explain(err error, otherwise string) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return errors.New("the server's certificate is not trusted, has expired or is for another name; give the manager a private CA through SSL_CERT_FILE")
	}
	switch {
	case errors.Is(err, errRedirect):
		return errRedirect
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the server did not send the file within %s", r.client.Timeout)
	}
	return errors.New(otherwise)
}
