// Package semaphore limits how many requests run at once for one client, host or BMC.
package semaphore

import (
	"context"
	"fmt"
	"sync"
)

// PerKey lets a few requests with the same key run at a time, and makes the
// others wait. It bounds the cost of a flood without rejecting any request.
type PerKey[Key comparable] struct {
	// Limit is how many requests may run for one key.
	Limit int

	mu      sync.Mutex
	entries map[Key]*entry
}

type entry struct {
	slots chan struct{}
	// refs counts the requests that run or wait. The entry is deleted at zero.
	refs int
}

// Acquire waits for a free slot, and holds it until release is called.
func (s *PerKey[Key]) Acquire(ctx context.Context, key Key) (release func(), err error) {
	e := s.ref(key)
	select {
	case e.slots <- struct{}{}:
		return func() {
			<-e.slots
			s.unref(key)
		}, nil
	case <-ctx.Done():
		s.unref(key)
		return nil, fmt.Errorf("waiting behind other requests: %w", ctx.Err())
	}
}

func (s *PerKey[Key]) ref(key Key) *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[Key]*entry{}
	}
	if s.entries[key] == nil {
		s.entries[key] = &entry{slots: make(chan struct{}, s.Limit)}
	}
	s.entries[key].refs++
	return s.entries[key]
}

func (s *PerKey[Key]) unref(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[key].refs--; s.entries[key].refs == 0 {
		delete(s.entries, key)
	}
}
