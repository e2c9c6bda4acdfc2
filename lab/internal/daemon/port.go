package daemon

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"
)

// spanningTreeDelay is how long a switch port with spanning tree's default timers can
// take to forward.
const spanningTreeDelay = 50 * time.Second

// switchPort is a host's port on the switch, with the faults link-down, partition and link-slow.
type switchPort struct {
	// forward lets the host's packets pass, or not.
	forward func(ctx context.Context, on bool) error

	mu                        sync.Mutex
	pulled, partitioned, slow bool
	// blocking runs while the port waits after a reset.
	blocking *time.Timer
	// stopped is what forward last did.
	stopped bool
}

func (p *switchPort) setPulled(ctx context.Context, pulled bool) error {
	return p.change(ctx, func() { p.pulled = pulled })
}

func (p *switchPort) setSlow(ctx context.Context, slow bool) error {
	return p.change(ctx, func() {
		if p.slow = slow; !slow {
			p.unblock()
		}
	})
}

// reset is for a driver that takes over the NIC, which drops a real link for a moment. It
// reports whether the port blocks.
func (p *switchPort) reset(ctx context.Context) (blocks bool) {
	p.changeOrLog(ctx, func() {
		if p.unblock(); p.slow {
			var timer *time.Timer
			timer = time.AfterFunc(spanningTreeDelay, func() {
				p.changeOrLog(ctx, func() {
					if p.blocking == timer {
						p.unblock()
					}
				})
			})
			p.blocking, blocks = timer, true
		}
	})
	return blocks
}

// powerChanged ends a wait, which on a real server is over before the firmware's tests are.
func (p *switchPort) powerChanged(ctx context.Context) { p.changeOrLog(ctx, p.unblock) }

func (p *switchPort) unblock() {
	if p.blocking != nil {
		p.blocking.Stop()
		p.blocking = nil
	}
}

func (p *switchPort) change(ctx context.Context, edit func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	on := !p.pulled && !p.partitioned && p.blocking == nil
	if on != p.stopped {
		return nil
	}
	err := p.forward(ctx, on)
	if err == nil {
		p.stopped = !on
	}
	return err
}

func (p *switchPort) changeOrLog(ctx context.Context, edit func()) {
	if err := p.change(ctx, edit); err != nil {
		log.Printf("switching a host's port: %v", err)
	}
}

func (t hostTarget) SetLink(ctx context.Context, up bool) error {
	return t.host.port.setPulled(ctx, !up)
}

func (t hostTarget) SetPartitioned(ctx context.Context, partitioned bool) error {
	port := &t.host.port
	return port.change(ctx, func() { port.partitioned = partitioned })
}

func (t hostTarget) SetSlowLink(ctx context.Context, slow bool) error {
	return t.host.port.setSlow(ctx, slow)
}

// plugIn gives a host its port.
func (d *daemon) plugIn(host *host) {
	host.port.forward = func(ctx context.Context, on bool) error {
		if !host.simulated {
			return host.vm.SetLink(on)
		}
		host.unplugged.Store(!on)
		return errors.Join(d.setFirewall(ctx), host.sim.Node.SetLink(on))
	}
}

// resetLink is called by the monitor when iPXE or the inspector starts on a host.
func (d *daemon) resetLink(name string) {
	if host, err := d.host(name); err == nil && host.port.reset(d.ctx) {
		d.recordAction(name, fmt.Sprintf("its switch port blocks for %s", spanningTreeDelay))
	}
}
