// Package checksum reads the digest of an image from a checksum file on an
// HTTPS server. Its errors repeat nothing that the server sent: whoever writes a
// machine picks the URL, and must not get to read through the manager.
package checksum

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	fetchTimeout = 10 * time.Second
	maxFileSize  = 64 << 10
	maxRedirects = 10
)

var errRedirect = fmt.Errorf("the server redirects to plain http, to a URL with a user, or more than %d times; use the URL that serves the file itself", maxRedirects)

func newClient() *http.Client {
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Client{
		Timeout: fetchTimeout,
		Transport: &http.Transport{
			Proxy: func(req *http.Request) (*url.URL, error) { return proxy(req.URL) },
			// A connection that is being made outlives its request.
			DialContext:            (&net.Dialer{Timeout: 2 * fetchTimeout}).DialContext,
			TLSHandshakeTimeout:    2 * fetchTimeout,
			MaxResponseHeaderBytes: maxFileSize,
			TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
			DisableKeepAlives:      true,
		},
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects || req.URL.Scheme != "https" || req.URL.User != nil {
				return errRedirect
			}
			req.Header.Del("Referer") // It would show a mirror the signature in the first URL.
			return nil
		},
	}
}

func (r *Resolver) download(fileURL string) ([]byte, error) {
	req, err := http.NewRequestWithContext(r.ctx, http.MethodGet, fileURL, nil)
	if err != nil || req.URL.Scheme != "https" || req.URL.User != nil {
		return nil, errors.New("it must be an https URL with no user or password")
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, r.explain(err, "the server cannot be reached over TLS 1.2 or later; check the URL, and the manager's HTTPS_PROXY and NO_PROXY")
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered HTTP %d; the file must exist and need no login", resp.StatusCode)
	}
	content, err := io.ReadAll(io.LimitReader(resp.Body, maxFileSize+1))
	if err != nil {
		return nil, r.explain(err, "the download broke off")
	}
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %d KiB; the URL must name a list of checksums, not the image", maxFileSize>>10)
	}
	return content, nil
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
