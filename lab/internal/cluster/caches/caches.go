// Package caches lists the image caches, and removes the entries that no lab uses.
package caches

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// Machine has the directories that all users share.
type Machine struct {
	// Labs and Store are state.Root and state.StoreRoot, except in tests.
	Labs  string
	Store cache.Dir
}

// ThisMachine returns the real directories.
func ThisMachine() Machine { return Machine{Labs: state.Root, Store: state.StoreRoot} }

// UnknownSize is the size of an entry that this user cannot fully read.
const UnknownSize = -1

// Item is a cache entry, with what Clear needs to decide whether to keep it.
type Item struct {
	cache.Entry
	Bytes int64
	// UsedBy is empty if nothing uses it.
	UsedBy string
	// Newest is set on the most recent entry of each name.
	Newest bool
	// Failure says why Clear could not remove it.
	Failure string
}

// Kept says why Clear keeps the item, or is empty if Clear removes it.
func (i Item) Kept(keepNewest bool) string {
	switch {
	case i.UsedBy != "":
		return "used by " + i.UsedBy
	case keepNewest && i.Newest:
		return "the newest of its name"
	}
	return ""
}

func describeProcess(entry cache.Entry) string {
	if entry.Stage == cache.Partial {
		return "a running build"
	}
	return "a running command"
}

// List describes every entry of a cache.
func (m Machine) List(ctx context.Context, dir cache.Dir) ([]Item, error) {
	entries, err := dir.Entries()
	if err != nil {
		return nil, fmt.Errorf("cannot read the cache: %w", err)
	}
	users, err := m.users()
	if err != nil {
		return nil, err
	}
	var items []Item
	for _, entry := range entries {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		item := Item{Entry: entry, UsedBy: usedBy(users, entry)}
		if item.UsedBy == "" && entry.Busy() {
			item.UsedBy = describeProcess(entry)
		}
		if item.Bytes, err = entry.Size(); err != nil {
			item.Bytes = UnknownSize
		}
		item.Newest = entry.Stage == cache.Complete && !slices.ContainsFunc(entries, func(other cache.Entry) bool {
			return other.Stage == cache.Complete && other.Name == entry.Name && other.Built.After(entry.Built)
		})
		items = append(items, item)
	}
	return items, nil
}

// Clear removes each item that is not Kept, and returns all of them.
func (m Machine) Clear(ctx context.Context, dir cache.Dir, keepNewest bool) ([]Item, error) {
	items, err := m.List(ctx, dir)
	for i := range items {
		if ctx.Err() != nil {
			return items[:i], context.Cause(ctx)
		}
		if items[i].Kept(keepNewest) == "" {
			m.remove(&items[i])
		}
	}
	return items, err
}

func (m Machine) remove(item *Item) {
	err := item.Remove(func() error {
		// A lab may have come up since the listing.
		users, err := m.users()
		if item.UsedBy = usedBy(users, item.Entry); item.UsedBy != "" {
			return cache.ErrBusy
		}
		return err
	})
	if errors.Is(err, cache.ErrBusy) {
		item.UsedBy = cmp.Or(item.UsedBy, describeProcess(item.Entry))
	} else if err != nil {
		item.Failure = err.Error()
	}
}
