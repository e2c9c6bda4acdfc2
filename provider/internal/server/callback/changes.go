package callback

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// maxHeld is how many requests may wait for one host. It is below requestsPerHost,
// so that they cannot keep the host's report waiting.
const maxHeld = requestsPerHost / 2

// Changes passes the events of a PhysicalHost informer to the requests that
// wait for one host.
type Changes struct {
	stopped <-chan struct{}

	mu          sync.Mutex
	subscribers map[client.ObjectKey]sets.Set[chan struct{}]
	// holding has the claim of each host whose requests had to wait when it was last seen.
	holding map[client.ObjectKey]corev1.ObjectReference
}

// NewChanges returns a handler to add to the informer. When ctx ends, all waits
// end, so that they do not delay a shutdown.
func NewChanges(ctx context.Context) *Changes {
	return &Changes{stopped: ctx.Done(), subscribers: map[client.ObjectKey]sets.Set[chan struct{}]{}, holding: map[client.ObjectKey]corev1.ObjectReference{}}
}

// OnAdd wakes the requests that wait for a host, if there is news for them.
func (c *Changes) OnAdd(host any, _ bool) { c.OnUpdate(nil, host) }

// OnUpdate is OnAdd. Most changes of a host under inspection are no news, and each
// look would cost the API server three requests.
func (c *Changes) OnUpdate(_, object any) {
	var claim *corev1.ObjectReference
	if host := object.(*infrav1.PhysicalHost); held(host) {
		claim = host.Spec.ConsumerRef
	}
	c.wake(object, claim)
}

// held reports whether a request for the host's bootstrap data has to wait.
func held(host *infrav1.PhysicalHost) bool { return run.Of(host).Holds(wire.RouteBootstrap) }

// OnDelete wakes the requests that wait for a host.
func (c *Changes) OnDelete(host any) { c.wake(host, nil) }

// wake does nothing if the host's requests still have to wait, under the same claim.
func (c *Changes) wake(host any, holding *corev1.ObjectReference) {
	name, err := toolscache.DeletionHandlingObjectToName(host)
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := name.AsNamespacedName()
	switch {
	case holding == nil:
		delete(c.holding, key)
	case c.holding[key] == *holding:
		return
	default:
		c.holding[key] = *holding
	}
	for changed := range c.subscribers[key] {
		select {
		case changed <- struct{}{}:
		default: // It has yet to look at an earlier change.
		}
	}
}

// agrees reports whether the host's requests have to wait, and the informer says so too.
// Then a request that has subscribed will hear when that ends.
func (c *Changes) agrees(host *infrav1.PhysicalHost) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	claim, holding := c.holding[client.ObjectKeyFromObject(host)]
	return holding && held(host) && ptr.Equal(&claim, host.Spec.ConsumerRef)
}

// subscribe returns a nil channel if too many wait for the host already.
func (c *Changes) subscribe(host client.ObjectKey) (changes <-chan struct{}, unsubscribe func()) {
	changed := make(chan struct{}, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscribers[host].Len() >= maxHeld {
		return nil, func() {}
	}
	if c.subscribers[host] == nil {
		c.subscribers[host] = sets.New[chan struct{}]()
	}
	c.subscribers[host].Insert(changed)
	return changed, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.subscribers[host].Delete(changed).Len() == 0 {
			delete(c.subscribers, host)
		}
	}
}
