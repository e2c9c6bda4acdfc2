package deploy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

const (
	connectTimeout = 30 * time.Second
	// stallTimeout bounds each wait for data, however long the download takes.
	stallTimeout = time.Minute
	// stallNotice is how often such a wait is logged.
	stallNotice = 10 * time.Second
)

type (
	// dialFunc opens a connection to the image server.
	dialFunc func(ctx context.Context, network, address string) (net.Conn, error)
	logFunc  = func(format string, args ...any)
)

// source is the image's server. Its errors never contain the URL, which may carry a
// password or a signature. That is why it avoids http.Client, whose errors quote the URL
// and a redirect's target.
type source struct {
	request   *http.Request
	transport *http.Transport
	// mirror is where the last request was redirected to, if it was.
	mirror *url.URL
}

func newSource(address string, dial dialFunc, logf logFunc) (source, error) {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil || !isHTTP(request.URL) {
		return source{}, fetchError(errors.New("targetImageURL is no http or https URL"))
	}
	if dial == nil {
		dial = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	return source{request: request, transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return stallConn{conn, logf}, nil
		},
		// The digest authenticates the image, and a ramdisk has no public CAs.
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: true},
		TLSHandshakeTimeout:    connectTimeout,
		ResponseHeaderTimeout:  2 * stallTimeout,
		DisableCompression:     true,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}}, nil
}

// get asks for the image from offset on, provided that it is still that version.
func (s *source) get(ctx context.Context, offset int64, version string) (*http.Response, error) {
	request := s.request.Clone(ctx)
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		if version != "" {
			request.Header.Set("If-Range", version)
		}
	}
	// Another mirror would have another version, and so cost a restart. But this one may be
	// gone, or its signed URL may have expired.
	if offset > 0 && s.mirror != nil {
		response, err := s.follow(request, s.mirror)
		if err == nil && response.StatusCode < http.StatusMultipleChoices {
			return response, nil
		} else if err == nil {
			_ = response.Body.Close() // It is not needed.
		}
	}
	s.mirror = nil
	response, err := s.follow(request, s.request.URL)
	if err == nil && response.Request.URL != s.request.URL {
		s.mirror = response.Request.URL
	}
	return response, err
}

// statusError is the error for a response that holds no image.
func statusError(response *http.Response) error {
	if status := response.StatusCode; status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		return transientError{errors.New(answer(response))}
	}
	return fmt.Errorf("%s; check targetImageURL", answer(response))
}

func answer(response *http.Response) string {
	return fmt.Sprintf("%s answered %d %s", response.Request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
}

// stallConn logs while the peer is silent, and fails after stallTimeout.
type stallConn struct {
	net.Conn
	logf logFunc
}

func (c stallConn) Read(p []byte) (int, error) {
	for silence := stallNotice; ; silence += stallNotice {
		_ = c.SetReadDeadline(time.Now().Add(stallNotice)) // It fails only on a closed connection, which Read reports.
		n, err := c.Conn.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) || silence >= stallTimeout {
			return n, err
		}
		c.logf("the download has stalled: no data for %s", silence)
	}
}
