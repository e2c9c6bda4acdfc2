package deploy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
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
}

func newSource(address string, dial dialFunc, logf logFunc) (source, error) {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil || request.URL.Host == "" || (request.URL.Scheme != "http" && request.URL.Scheme != "https") {
		return source{}, fetchError(errors.New("targetImageURL is no http or https URL"))
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if dial == nil {
		dial = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	return source{request, &http.Transport{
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
func (s source) get(ctx context.Context, offset int64, version string) (*http.Response, error) {
	request := s.request.Clone(ctx)
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		if version != "" {
			request.Header.Set("If-Range", version)
		}
	}
	return s.transport.RoundTrip(request)
}

// statusError is the error for a response that holds no image.
func (s source) statusError(response *http.Response) error {
	status := response.StatusCode
	err := fmt.Errorf("%s answered %d %s", s.request.URL.Host, status, http.StatusText(status))
	switch {
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return transientError{err}
	case response.Header.Get("Location") != "":
		return fmt.Errorf("%w; redirects are not followed, so set targetImageURL to where this one leads", err)
	}
	return fmt.Errorf("%w; check targetImageURL", err)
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
