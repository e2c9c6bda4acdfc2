package deploy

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
)

const (
	connectTimeout = 30 * time.Second
	// stallTimeout bounds each wait for data, however long the download takes.
	stallTimeout = time.Minute
)

// dialFunc opens a connection to the image server.
type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// download is the body of an image. Its errors never hold the URL, which may
// carry a password or a signature.
type download struct {
	body io.ReadCloser
	// size is -1 if the server does not tell it.
	size int64
}

func startDownload(ctx context.Context, dial dialFunc, address string) (*download, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fetchError(errors.New("targetImageURL is no URL"))
	}
	client := http.Client{
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				if err != nil {
					return nil, err
				}
				return impatientConn{conn}, nil
			},
			// The digest vouches for the image; a ramdisk knows no public CA.
			TLSClientConfig:        &tls.Config{InsecureSkipVerify: true},
			TLSHandshakeTimeout:    connectTimeout,
			DisableCompression:     true,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fetchError(err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		remedy := "check targetImageURL"
		if response.Header.Get("Location") != "" {
			remedy = "redirects are not followed, so set targetImageURL to where this one leads"
		}
		return nil, fetchError(fmt.Errorf("%s answered %d %s; %s",
			request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode), remedy))
	}
	return &download{body: response.Body, size: response.ContentLength}, nil
}

// fill reads until buffer is full, and returns less only at the image's end.
// io.ReadFull would give a short image and a broken download the same error.
func (d *download) fill(buffer []byte) ([]byte, error) {
	filled := 0
	for filled < len(buffer) {
		n, err := d.body.Read(buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fetchError(fmt.Errorf("the download broke off: %w", err))
		}
	}
	return buffer[:filled], nil
}

func (d *download) Close() error {
	return d.body.Close()
}

func fetchError(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("image fetch failed: %w", err)
}

// impatientConn gives up on a peer that has gone silent.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTimeout)) // It fails on a closed connection, of which Read tells.
	return c.Conn.Read(p)
}
