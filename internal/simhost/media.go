package simhost

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/beskar7-lab/beskar7/internal/bootmedium"
)

const (
	// mediumTimeout bounds one request for a medium.
	mediumTimeout = 10 * time.Minute
	// readTries is how often a streamed medium is read before the firmware gives up.
	readTries = 5
)

// download is what a BMC keeps of a medium that it has fetched at the insert.
type download struct {
	url      string
	settings bootmedium.Settings
	// err is why the medium would not boot. A BMC does not look inside it.
	err error
}

// mount is the BMC's part of an insert.
func (h *Host) mount(ctx context.Context, url string) error {
	medium := h.openMedium(ctx, url)
	defer medium.client.CloseIdleConnections()
	if h.config.StreamsMedia {
		return medium.fetch(http.MethodHead, "", io.Discard)
	}
	settings, err := bootmedium.Read(medium)
	if errors.Is(err, bootmedium.ErrNotBase) || errors.Is(err, bootmedium.ErrNoSettings) || err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.downloaded = download{url, settings, err}
		return nil
	}
	return err
}

// readMedium is the firmware's part of a boot from the virtual CD.
func (h *Host) readMedium(ctx context.Context) (bootmedium.Settings, error) {
	url := h.BMC.Medium()
	h.mu.Lock()
	kept := h.downloaded
	h.mu.Unlock()
	if url == kept.url {
		return kept.settings, kept.err
	}
	medium := h.openMedium(ctx, url)
	defer medium.client.CloseIdleConnections()
	settings, err := medium.load()
	for try := 1; err != nil && try < readTries && ctx.Err() == nil; try++ {
		h.printf(ctx, "firmware: %v; trying again", err)
		sleep(ctx, RetryPause)
		settings, err = medium.load()
	}
	return settings, err
}

func (h *Host) runFromMedium(ctx context.Context, settings bootmedium.Settings) {
	h.mu.Lock()
	h.mediumNetwork = settings.NetworkConfig
	h.mu.Unlock()
	h.printf(ctx, "inspector: booted from virtual media")
	if len(settings.NetworkConfig) == 0 && h.config.AwaitDHCP != nil {
		if err := h.config.AwaitDHCP(ctx); err != nil {
			h.printf(ctx, "inspector: failed: %v", err)
			return
		}
	}
	h.runInspector(ctx, settings.Params)
}

// MediumNetwork returns the network-config on the last medium that the server has booted.
func (h *Host) MediumNetwork() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.mediumNetwork
}

// remoteMedium reads an ISO over HTTP. Its errors leave out the address, which holds the run's key.
type remoteMedium struct {
	ctx    context.Context
	client *http.Client
	url    string
}

func (h *Host) openMedium(ctx context.Context, url string) remoteMedium {
	dial := h.config.DialMedia
	if dial == nil {
		dial = h.config.Dial
	}
	// Like most BMCs as they leave the factory, it checks no certificate.
	transport := &http.Transport{DialContext: dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	return remoteMedium{ctx, &http.Client{Timeout: mediumTimeout, Transport: transport}, url}
}

// load reads all of the medium, as a boot does, and keeps only the settings.
func (m remoteMedium) load() (bootmedium.Settings, error) {
	if err := m.fetch(http.MethodGet, "", io.Discard); err != nil {
		return bootmedium.Settings{}, err
	}
	return bootmedium.Read(m)
}

func (m remoteMedium) ReadAt(p []byte, offset int64) (int, error) {
	into := &sliceWriter{free: p}
	err := m.fetch(http.MethodGet, fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1), into)
	if err == nil && len(into.free) > 0 {
		err = io.EOF
	}
	return len(p) - len(into.free), err
}

func (m remoteMedium) fetch(method, byteRange string, into io.Writer) error {
	request, err := http.NewRequestWithContext(m.ctx, method, m.url, nil)
	if err != nil {
		return errors.New("the medium's address is no URL")
	}
	wanted := http.StatusOK
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
		wanted = http.StatusPartialContent
	}
	response, err := m.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // It is a *url.Error, which quotes the address.
	}
	defer response.Body.Close()
	if response.StatusCode != wanted {
		return fmt.Errorf("the medium's server answered %s", response.Status)
	}
	_, err = io.Copy(into, response.Body)
	return err
}

// sliceWriter fills a slice, and refuses more.
type sliceWriter struct{ free []byte }

func (w *sliceWriter) Write(p []byte) (int, error) {
	n := copy(w.free, p)
	if w.free = w.free[n:]; n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}
