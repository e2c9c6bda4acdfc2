package hypervisor

import (
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// resetWindow is how soon after one reset another belongs to the same reboot.
// SeaBIOS resets the machine a second time after each reset.
const resetWindow = 2 * time.Second

// State is what libvirt's events have said about a domain.
type State struct {
	Running bool
	// Boots counts power-ons and reboots.
	Boots int
	// Lost is set when no more events will come.
	Lost bool

	lastReset time.Time
}

// Observer is called with a domain's State before and after each power-on, power-off
// and reboot.
type Observer func(before, after State)

// tracker derives the State of every domain from libvirt's events.
type tracker struct {
	mu        sync.Mutex
	domains   map[string]State
	observers map[string]Observer
	lost      bool
}

func newTracker() *tracker {
	return &tracker{domains: map[string]State{}, observers: map[string]Observer{}}
}

// watch records events until both streams have ended. It starts afterReset for each reset.
func (t *tracker) watch(lifecycle <-chan libvirt.DomainEventLifecycleMsg, resets <-chan any, afterReset func(libvirt.Domain)) {
	var streams sync.WaitGroup
	streams.Go(func() {
		for event := range lifecycle {
			t.lifecycle(event.Dom.Name, libvirt.DomainEventType(event.Event))
		}
	})
	streams.Go(func() {
		for event := range resets {
			if reboot, ok := event.(*libvirt.DomainEventCallbackRebootMsg); ok {
				t.reset(reboot.Msg.Dom.Name, time.Now())
				go afterReset(reboot.Msg.Dom)
			}
		}
	})
	streams.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lost = true
}

func (t *tracker) lifecycle(domain string, event libvirt.DomainEventType) {
	t.update(domain, func(state *State) {
		if event == libvirt.DomainEventStarted {
			*state = State{Running: true, Boots: state.Boots + 1}
		}
		if event == libvirt.DomainEventStopped {
			state.Running = false
		}
	})
}

func (t *tracker) reset(domain string, at time.Time) {
	t.update(domain, func(state *State) {
		if at.Sub(state.lastReset) > resetWindow {
			state.Boots++
			state.lastReset = at
		}
	})
}

// prolongReboot makes a reset that is about to come count with the last one.
func (t *tracker) prolongReboot(domain string, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.domains[domain]
	state.lastReset = at
	t.domains[domain] = state
}

func (t *tracker) update(domain string, change func(*State)) {
	t.mu.Lock()
	before, observer := t.domains[domain], t.observers[domain]
	after := before
	change(&after)
	t.domains[domain] = after
	t.mu.Unlock()
	if observer != nil && after != before {
		observer(before, after)
	}
}

func (t *tracker) observe(domain string, observer Observer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.observers[domain] = observer
}

func (t *tracker) state(domain string) State {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.domains[domain]
	state.Lost = t.lost
	return state
}
