package sim

import (
	"context"
	"sync"
)

// stall keeps erases waiting half-way.
type stall struct {
	mu sync.Mutex
	// ended is nil while erases may go on, and is closed when they may again.
	ended chan struct{}
	// waiting is the boot whose erase has last come to wait.
	waiting context.Context
}

// SetEraseStall makes each erase wait when half of a disk is erased, or lets it go on.
func (s *stall) SetEraseStall(_ context.Context, on bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case on && s.ended == nil:
		s.ended = make(chan struct{})
	case !on && s.ended != nil:
		close(s.ended)
		s.ended, s.waiting = nil, nil
	}
	return nil
}

// EraseStalled reports whether an erase is waiting.
func (s *stall) EraseStalled(context.Context) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting != nil && s.waiting.Err() == nil, nil
}

// pass returns when the stall or the boot has ended.
func (s *stall) pass(boot context.Context, _ string, _ func(int64) error) error {
	s.mu.Lock()
	ended := s.ended
	if ended != nil {
		s.waiting = boot
	}
	s.mu.Unlock()
	if ended != nil {
		select {
		case <-ended:
		case <-boot.Done():
		}
	}
	return boot.Err()
}
