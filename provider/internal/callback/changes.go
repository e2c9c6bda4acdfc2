package callback

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxHeld is how many requests may wait for one host. It is below requestsPerHost,
// so that they cannot keep the host's report waiting.
const maxHeld = requestsPerHost / 2

// Changes passes the events of a PhysicalHost informer to the requests that
// wait for one host.
type Changes struct {
	stopped <-chan struct{}

	mu      sync.Mutex
	waiting map[client.ObjectKey]sets.Set[chan struct{}]
}

var _ toolscache.ResourceEventHandler = (*Changes)(nil)

// NewChanges returns a handler to add to the informer. When ctx ends, all waits
// end, so that they do not delay a shutdown.
func NewChanges(ctx context.Context) *Changes {
	return &Changes{stopped: ctx.Done(), waiting: map[client.ObjectKey]sets.Set[chan struct{}]{}}
}

// OnAdd wakes the requests that wait for a host.
func (c *Changes) OnAdd(host any, _ bool) { c.wake(host) }

// OnUpdate wakes the requests that wait for a host.
func (c *Changes) OnUpdate(_, host any) { c.wake(host) }

// OnDelete wakes the requests that wait for a host.
func (c *Changes) OnDelete(host any) { c.wake(host) }

func (c *Changes) wake(host any) {
	name, err := toolscache.DeletionHandlingObjectToName(host)
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for changed := range c.waiting[name.AsNamespacedName()] {
		select {
		case changed <- struct{}{}:
		default: // It has yet to look at an earlier change.
		}
	}
}

// subscribe returns a nil channel if too many wait for the host already.
func (c *Changes) subscribe(host client.ObjectKey) (changes <-chan struct{}, unsubscribe func()) {
	changed := make(chan struct{}, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting[host].Len() >= maxHeld {
		return nil, func() {}
	}
	if c.waiting[host] == nil {
		c.waiting[host] = sets.New[chan struct{}]()
	}
	c.waiting[host].Insert(changed)
	return changed, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.waiting[host].Delete(changed).Len() == 0 {
			delete(c.waiting, host)
		}
	}
}
