package hypervisor

import (
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// resetEcho is how soon after one reset another belongs to the same reboot.
// SeaBIOS answers a reset by resetting the machine again.
const resetEcho = 2 * time.Second

// State is what libvirt's events have said about a domain.
type State struct {
	Running bool
	// Boots counts power-ons and reboots.
	Boots int
	// Lost is set when no more events will come.
	Lost bool

	lastReset time.Time
}

// Observer is told of a domain's State before and after each power-on, power-off
// and reboot.
type Observer func(before, after State)

// witness keeps the State of every domain.
type witness struct {
	mu        sync.Mutex
	domains   map[string]State
	observers map[string]Observer
	lost      bool
}

func newWitness() *witness {
	return &witness{domains: map[string]State{}, observers: map[string]Observer{}}
}

// watch records events until both streams have ended.
func (w *witness) watch(lifecycle <-chan libvirt.DomainEventLifecycleMsg, resets <-chan any) {
	var streams sync.WaitGroup
	streams.Go(func() {
		for event := range lifecycle {
			w.lifecycle(event.Dom.Name, libvirt.DomainEventType(event.Event))
		}
	})
	streams.Go(func() {
		for event := range resets {
			if reboot, ok := event.(*libvirt.DomainEventCallbackRebootMsg); ok {
				w.reset(reboot.Msg.Dom.Name, time.Now())
			}
		}
	})
	streams.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost = true
}

func (w *witness) lifecycle(domain string, event libvirt.DomainEventType) {
	w.update(domain, func(state *State) {
		if event == libvirt.DomainEventStarted {
			*state = State{Running: true, Boots: state.Boots + 1}
		}
		if event == libvirt.DomainEventStopped {
			state.Running = false
		}
	})
}

func (w *witness) reset(domain string, at time.Time) {
	w.update(domain, func(state *State) {
		if at.Sub(state.lastReset) > resetEcho {
			state.Boots++
			state.lastReset = at
		}
	})
}

func (w *witness) update(domain string, change func(*State)) {
	w.mu.Lock()
	before, observer := w.domains[domain], w.observers[domain]
	after := before
	change(&after)
	w.domains[domain] = after
	w.mu.Unlock()
	if observer != nil && after != before {
		observer(before, after)
	}
}

func (w *witness) observe(domain string, observer Observer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.observers[domain] = observer
}

func (w *witness) state(domain string) State {
	w.mu.Lock()
	defer w.mu.Unlock()
	state := w.domains[domain]
	state.Lost = w.lost
	return state
}
