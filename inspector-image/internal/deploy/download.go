package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// errRestarted means that the data so far must be discarded: the next byte is the image's first.
var errRestarted = errors.New("the download has restarted")

var contentRange = regexp.MustCompile(`^bytes (\d{1,18})-\d+/(\d{1,18}|\*)$`)

// download reads an image, over as many requests as that takes.
type download struct {
	source source
	retry  retryPolicy
	logf   logFunc

	// body is nil between requests.
	body   io.ReadCloser
	offset int64
	ended  bool
	// size is -1, and version is empty, if the server does not send them.
	size    int64
	version string
}

// fill reads until buffer is full, and returns less only at the image's end.
func (d *download) fill(ctx context.Context, buffer []byte) ([]byte, error) {
	filled := 0
	for filled < len(buffer) && !d.ended {
		n, err := d.read(ctx, buffer[filled:])
		filled += n
		if cause, ok := errors.AsType[transientError](err); ok {
			d.closeBody()
			err = d.retry.wait(ctx, cause, d.logf)
		}
		if err != nil {
			return nil, fetchError(err)
		}
	}
	return buffer[:filled], nil
}

func (d *download) read(ctx context.Context, buffer []byte) (int, error) {
	if d.body == nil {
		return 0, d.open(ctx)
	}
	n, err := d.body.Read(buffer)
	d.offset += int64(n)
	d.retry.reached(d.offset)
	// If the size is known, a response that ends cleanly may still be too short.
	d.ended = d.offset == d.size || (d.size < 0 && errors.Is(err, io.EOF))
	if err == nil || d.ended {
		return n, nil
	}
	return n, transientError{fmt.Errorf("the download broke off at %s: %w", progress(d.offset, d.size), err)}
}

// open asks for the rest of the image.
func (d *download) open(ctx context.Context) error {
	response, err := d.source.get(ctx, d.offset, d.version) //nolint:bodyclose // closeBody closes it.
	if errors.As(err, new(redirectError)) {
		return err
	} else if err != nil {
		return transientError{fmt.Errorf("the image server does not answer: %w", err)}
	}
	d.body = response.Body
	d.retry.answered()
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		d.size, d.version = response.ContentLength, versionOf(response.Header)
		if d.offset == 0 {
			return nil
		}
		return d.restart("the server ignores ranges, or the image has changed")
	case d.offset == 0 || (status != http.StatusPartialContent && status != http.StatusRequestedRangeNotSatisfiable):
		return statusError(response)
	}
	size, ok := d.continuedBy(response)
	if !ok {
		d.closeBody()
		return d.restart("the server's range does not continue the image")
	}
	d.size = size
	d.logf("resuming at %s", progress(d.offset, d.size))
	return nil
}

// continuedBy reports whether a range starts at the next byte of the same file,
// and gives that file's size. Some servers honour Range but not If-Range.
func (d *download) continuedBy(response *http.Response) (size int64, ok bool) {
	match := contentRange.FindStringSubmatch(response.Header.Get("Content-Range"))
	if match == nil || match[1] != strconv.FormatInt(d.offset, 10) {
		return 0, false
	}
	if version := versionOf(response.Header); version != "" && d.version != "" && version != d.version {
		return 0, false
	}
	size, err := strconv.ParseInt(match[2], 10, 64)
	if err != nil {
		return d.size, true // It is "*".
	}
	return size, size == d.size || (d.size < 0 && size > d.offset)
}

// versionOf returns a value for If-Range.
func versionOf(header http.Header) string {
	if tag := header.Get("ETag"); strings.HasPrefix(tag, `"`) {
		return tag
	}
	return header.Get("Last-Modified")
}

func (d *download) restart(why string) error {
	d.logf("starting the download again: %s", why)
	d.offset = 0
	d.retry.restarted()
	return errRestarted
}

func (d *download) closeBody() {
	if d.body != nil {
		_ = d.body.Close() // The rest is not needed.
		d.body = nil
	}
}

func fetchError(err error) error {
	return fmt.Errorf("image fetch failed: %w", err)
}

func progress(done, total int64) string {
	if total <= 0 {
		return fmt.Sprintf("%d MiB", done>>20)
	}
	return fmt.Sprintf("%d MiB (%d%%)", done>>20, 100*done/total)
}
