package httpserver

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"sync"
)

// connections bounds how many connections are open. Refusing new ones would let
// one client shut out all others by holding its own. So a new connection always
// gets in, and the address that holds the most loses one.
type connections struct {
	limit int

	mu      sync.Mutex
	open    map[net.Conn]*connection
	perPeer map[netip.Addr]int
	// clock counts the changes of state.
	clock uint64
}

type connection struct {
	peer    netip.Addr
	idle    bool
	changed uint64
	cancel  context.CancelFunc
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, open: map[net.Conn]*connection{}, perPeer: map[netip.Addr]int{}}
}

// admit suits http.Server.ConnContext.
func (c *connections) admit(ctx context.Context, conn net.Conn) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	peer := parseAddr(conn.RemoteAddr().String())
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) >= c.limit {
		c.evict()
	}
	c.clock++
	c.open[conn] = &connection{peer: peer, changed: c.clock, cancel: cancel}
	c.perPeer[peer]++
	return ctx
}

// track suits http.Server.ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch known := c.open[conn]; {
	case known == nil:
	case state == http.StateClosed:
		c.forget(conn)
	default:
		c.clock++
		known.idle, known.changed = state == http.StateIdle, c.clock
	}
}

func (c *connections) evict() {
	var victim net.Conn
	var worst *connection
	for conn, known := range c.open {
		if worst == nil || c.goesFirst(known, worst) {
			victim, worst = conn, known
		}
	}
	c.forget(victim)
	if secure, ok := victim.(*tls.Conn); ok {
		victim = secure.NetConn() // An orderly close would wait for a peer that does not read.
	}
	_ = victim.Close()
}

func (c *connections) goesFirst(a, b *connection) bool {
	switch more := c.perPeer[a.peer] - c.perPeer[b.peer]; {
	case more != 0:
		return more > 0
	case a.idle != b.idle:
		return a.idle
	default:
		return a.changed < b.changed
	}
}

// forget also ends the connection's request, which may be waiting for its turn
// and so not notice the close.
func (c *connections) forget(conn net.Conn) {
	known := c.open[conn]
	known.cancel()
	delete(c.open, conn)
	if c.perPeer[known.peer]--; c.perPeer[known.peer] == 0 {
		delete(c.perPeer, known.peer)
	}
}
