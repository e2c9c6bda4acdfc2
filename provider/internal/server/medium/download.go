package medium

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/internal/bootmedium"
)

// Whoever writes a machine picks the URL, and must not get to read through the manager. So no
// error repeats what the server sent, and nothing is kept or served that is not a base image.

const (
	// fetchTimeout includes the wait for a turn.
	fetchTimeout  = 3 * time.Minute
	answerTimeout = 20 * time.Second
	maxRedirects  = 3
	maxHeaderSize = 64 << 10
)

var (
	errRedirect  = fmt.Errorf("its server redirects to another origin, or more than %d times; use the URL that serves the file itself", maxRedirects)
	errLinkLocal = errors.New("its server has a link-local address, which the manager does not call; serve it from another")
)

func newClient() *http.Client {
	dialer := &net.Dialer{Timeout: answerTimeout, Control: func(_, address string, _ syscall.RawConn) error { return checkPeer(address) }}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  chooseProxy,
			DialContext:            dialer.DialContext,
			TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:    answerTimeout,
			ResponseHeaderTimeout:  answerTimeout,
			MaxResponseHeaderBytes: maxHeaderSize,
			DisableKeepAlives:      true,
			DisableCompression:     true,
		},
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if first := via[0].URL; len(via) > maxRedirects || req.URL.Scheme != first.Scheme || req.URL.Host != first.Host {
				return errRedirect
			}
			return nil
		},
	}
}

// checkPeer keeps the manager from a cloud's metadata service, whatever name leads there.
func checkPeer(address string) error {
	if peer, err := netip.ParseAddrPort(address); err != nil || peer.Addr().Unmap().IsLinkLocalUnicast() {
		return errLinkLocal
	}
	return nil
}

// chooseProxy checks an address that is in the URL itself, since the dialer would see only the proxy's.
func chooseProxy(req *http.Request) (*url.URL, error) {
	if address, err := netip.ParseAddr(req.URL.Hostname()); err == nil && address.Unmap().IsLinkLocalUnicast() {
		return nil, errLinkLocal
	}
	return http.ProxyFromEnvironment(req)
}

// download returns last if the server says that it has not changed. last may be nil.
func (s *Images) download(url string, last *Image) (*Image, error) {
	ctx, cancel := context.WithTimeout(s.ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	if last != nil && last.etag != "" {
		req.Header.Set("If-None-Match", last.etag)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, explain(err, "the manager cannot reach its server; check the URL, and the manager's network, HTTPS_PROXY and NO_PROXY")
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotModified && last != nil:
		return last, nil
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("its server answered HTTP %d; put the release's %s there", resp.StatusCode, bootmedium.BaseFile)
	// If-Modified-Since would miss a return to an older file.
	case last != nil && last.etag == "" && last.modified != "" && last.modified == resp.Header.Get("Last-Modified") && last.Size() == resp.ContentLength:
		return last, nil
	case resp.ContentLength > s.maxSize:
		return nil, s.tooLarge()
	}
	release, err := s.downloads.Acquire(ctx, struct{}{})
	if err != nil {
		return nil, errors.New("the manager is busy with other base images; it tries again")
	}
	defer release()
	image := &Image{url: url, etag: resp.Header.Get("ETag"), modified: resp.Header.Get("Last-Modified")}
	if image.file, err = os.CreateTemp(s.dir, "base-*.iso"); err != nil {
		return nil, explain(err, "")
	}
	if err := errors.Join(os.Remove(image.file.Name()), s.fill(image, resp.Body)); err != nil {
		_ = image.file.Close()
		return nil, err
	}
	return image, nil
}

func (s *Images) fill(image *Image, body io.Reader) error {
	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(image.file, digest), io.LimitReader(body, s.maxSize+1))
	switch {
	case err != nil:
		return explain(err, "its download broke off")
	case size > s.maxSize:
		return s.tooLarge()
	}
	image.Digest = hex.EncodeToString(digest.Sum(nil))
	if image.Base, err = bootmedium.Open(image.file, size); errors.Is(err, bootmedium.ErrNotBase) {
		// The details would tell one kind of file from another.
		return bootmedium.ErrNotBase
	}
	return err
}

func (s *Images) tooLarge() error {
	return fmt.Errorf("it is larger than %d MiB; use %s from a release", s.maxSize>>20, bootmedium.BaseFile)
}

// explain replaces an error of the fetch, whose text may quote the URL or the server.
func explain(err error, otherwise string) error {
	if disk, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("the manager cannot store it: %w; give --media-cache-dir a writable directory with room", disk.Err)
	}
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its server's certificate is not trusted, has expired or is for another name; give the manager a private CA through SSL_CERT_FILE")
	case errors.Is(err, errRedirect):
		return errRedirect
	case errors.Is(err, errLinkLocal):
		return errLinkLocal
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("its server did not answer within %s, or did not send it within %s", answerTimeout, fetchTimeout)
	}
	return errors.New(otherwise)
}
