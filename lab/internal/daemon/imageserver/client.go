package imageserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// cutPercent of an image is what one answer carries while downloads are cut.
const cutPercent = 30

var errCut = errors.New("cut by the lab")

// Treatment is what happens to a client's downloads, those under way included.
type Treatment struct {
	// Hold stops them at Percent of the image; 100 keeps back the last byte.
	Hold    bool
	Percent int
	// Corrupt changes the image's last byte, which a hold always keeps back.
	Corrupt bool
	Cut     bool
}

// room returns how many bytes may follow a position in an image before the hold.
func (t Treatment) room(position, size int64) int64 {
	if !t.Hold {
		return size
	}
	return min(size*int64(t.Percent)/100, size-1) - position
}

// Client is a host, as the image server sees it.
type Client struct {
	record func(journal.Event)

	mu        sync.Mutex
	treatment Treatment
	// changed is closed and replaced when the treatment changes.
	changed   chan struct{}
	downloads map[*download]bool
}

// Hold, Resume, SetCorrupt and SetCut change the client's Treatment.
func (c *Client) Hold(percent int)   { c.treat(func(t *Treatment) { t.Hold, t.Percent = true, percent }) }
func (c *Client) Resume()            { c.treat(func(t *Treatment) { t.Hold = false }) }
func (c *Client) SetCorrupt(on bool) { c.treat(func(t *Treatment) { t.Corrupt = on }) }
func (c *Client) SetCut(on bool)     { c.treat(func(t *Treatment) { t.Cut = on }) }

func (c *Client) treat(change func(*Treatment)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.treatment)
	close(c.changed)
	c.changed = make(chan struct{})
}

// Treatment returns the client's treatment.
func (c *Client) Treatment() Treatment {
	treatment, _ := c.current()
	return treatment
}

func (c *Client) current() (Treatment, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.treatment, c.changed
}

// Held reports whether a download is waiting at the hold.
func (c *Client) Held() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for d := range c.downloads {
		// A download that has been resumed may not have woken yet.
		if at := d.heldAt.Load(); at != nil && c.treatment.room(*at, d.image.Size()) <= 0 {
			return true
		}
	}
	return false
}

// Forget ends the client's downloads. A host that loses power cannot hang up.
func (c *Client) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for d := range c.downloads {
		d.cancel()
		_ = http.NewResponseController(d.reply).SetWriteDeadline(time.Now()) // It fails if the client has hung up.
	}
	clear(c.downloads)
}

// download is an image as one request gets it.
type download struct {
	client *Client
	reply  *reply
	ctx    context.Context
	cancel context.CancelFunc
	path   string
	// heldAt is its position while it waits at a hold.
	heldAt atomic.Pointer[int64]

	image        *io.SectionReader
	sent         int64
	started, cut bool
}

func (c *Client) begin(w *reply, r *http.Request, image io.ReaderAt, size int64) *download {
	d := &download{client: c, reply: w, path: r.URL.EscapedPath(), image: io.NewSectionReader(image, 0, size)}
	d.ctx, d.cancel = context.WithCancel(r.Context())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.downloads[d] = true
	return d
}

func (d *download) Seek(offset int64, whence int) (int64, error) { return d.image.Seek(offset, whence) }

func (d *download) position() int64 {
	position, _ := d.image.Seek(0, io.SeekCurrent)
	return position
}

func (d *download) Read(p []byte) (int, error) {
	size, position := d.image.Size(), d.position()
	if !d.started {
		d.started = true
		if position == 0 {
			d.record(journal.Started, "started")
		} else {
			d.record(journal.Resumed, "resumed")
		}
	}
	treatment, room, err := d.awaitRoom()
	if err != nil {
		return 0, err
	}
	if treatment.Cut {
		if room = min(room, max(size*cutPercent/100, 1)-d.sent); room <= 0 {
			d.cut = true
			return 0, errCut
		}
	}
	n, err := d.image.Read(p[:min(int64(len(p)), room)])
	if last := size - 1 - position; treatment.Corrupt && last >= 0 && last < int64(n) {
		p[last] ^= 0xff
	}
	d.sent += int64(n)
	return n, err
}

// awaitRoom returns, once there are any, how many bytes may be sent before the hold.
func (d *download) awaitRoom() (Treatment, int64, error) {
	for held := false; ; held = true {
		treatment, changed := d.client.current()
		if room := treatment.room(d.position(), d.image.Size()); room > 0 {
			if held {
				d.heldAt.Store(nil)
				d.record(journal.Continued, "continued")
			}
			return treatment, room, nil
		}
		if !held {
			_ = http.NewResponseController(d.reply).Flush() // A client that has gone ends the context.
			d.record(journal.Held, "held")
			d.heldAt.Store(new(d.position()))
		}
		select {
		case <-changed:
		case <-d.ctx.Done():
			return treatment, 0, d.ctx.Err()
		}
	}
}

func (d *download) end() {
	d.client.mu.Lock()
	delete(d.client.downloads, d)
	d.client.mu.Unlock()
	d.cancel()
	switch {
	case !d.started:
	case d.cut:
		d.reply.err = errCut
		d.record(journal.Cut, "cut")
	case d.reply.err == nil && strconv.FormatInt(d.sent, 10) == d.reply.Header().Get("Content-Length"):
		d.record(journal.Finished, "finished")
	default:
		d.record(journal.Abandoned, "abandoned")
	}
}

func (d *download) record(value, verb string) {
	// Rounded, since a hold at 50% of an odd size is half a byte short of it.
	percent := 100 * float64(d.position()) / float64(d.image.Size())
	d.client.record(journal.Event{Kind: journal.Download, Value: value, Text: fmt.Sprintf("download of %s %s at %.0f%%", d.path, verb, percent)})
}
