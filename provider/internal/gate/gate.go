// Package gate bounds how much is done at once for one client, host or BMC.
package gate

import (
	"context"
	"fmt"
	"sync"
)

// Gate lets a few requests with the same key work at a time, and makes the
// others wait. It bounds a flood's cost without refusing anyone.
type Gate[Key comparable] struct {
	// Width is how many may work for one key.
	Width int

	mu    sync.Mutex
	lanes map[Key]*lane
}

type lane struct {
	working chan struct{}
	// users counts those who work and those who wait.
	users int
}

// Enter waits for a turn, which lasts until leave is called.
func (g *Gate[Key]) Enter(ctx context.Context, key Key) (leave func(), err error) {
	l := g.join(key)
	select {
	case l.working <- struct{}{}:
		return func() {
			<-l.working
			g.part(key)
		}, nil
	case <-ctx.Done():
		g.part(key)
		return nil, fmt.Errorf("waiting behind other requests: %w", ctx.Err())
	}
}

func (g *Gate[Key]) join(key Key) *lane {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes == nil {
		g.lanes = map[Key]*lane{}
	}
	if g.lanes[key] == nil {
		g.lanes[key] = &lane{working: make(chan struct{}, g.Width)}
	}
	g.lanes[key].users++
	return g.lanes[key]
}

func (g *Gate[Key]) part(key Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes[key].users--; g.lanes[key].users == 0 {
		delete(g.lanes, key)
	}
}
