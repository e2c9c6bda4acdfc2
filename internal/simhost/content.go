package simhost

import "context"

// Content is what a disk holds. The zero value is a disk of zeroes.
type Content struct {
	// ProviderID is set by any deploy that has begun, and InstallID by one of an
	// inspector that has wire.FeatureErase.
	ProviderID, InstallID string
	// Erasing says that an erase has begun and has not ended. The IDs stay until it has.
	Erasing bool
	// Foreign is data that no inspector has written.
	Foreign bool
	// Remains are bytes of an earlier content that no table leads to, as they are left
	// by a deploy over it, or by an erase of the metadata alone.
	Remains bool
}

// looksBlank reports whether an inspector finds no table, signature or mark.
func (c Content) looksBlank() bool { return c == Content{Remains: c.Remains} }

// Content returns what the disk of that name holds.
func (h *Host) Content(disk string) Content {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.contents[disk]
}

// SetContent replaces it.
func (h *Host) SetContent(disk string, content Content) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.contents[disk] = content
}

// change writes to a disk, unless the power of the boot that ctx belongs to has gone.
func (h *Host) change(ctx context.Context, disk string, to func(Content) Content) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() == nil {
		h.contents[disk] = to(h.contents[disk])
	}
	return ctx.Err()
}
