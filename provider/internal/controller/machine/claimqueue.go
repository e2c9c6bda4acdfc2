package machine

import (
	"errors"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// errQueued ends a pass, without the usual write of its status, until it is the machine's turn.
var errQueued = errors.New("another machine is claiming a host")

// claimQueue lets one machine of a namespace look for a host at a time, without blocking a worker.
//
// That keeps machines from racing for one host. It also makes a busy API server admit new
// runs only as fast as it finishes old ones: a thousand that began at once would all crawl,
// each with its timeout running, its BMC being polled and its connections open.
type claimQueue struct {
	mu sync.Mutex
	// queues has the waiting machines of each namespace. It is the turn of the first.
	queues map[string][]string
}

// take reports whether it is the machine's turn, and otherwise queues it.
func (t *claimQueue) take(machine client.ObjectKey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[string][]string{}
	}
	queue := t.queues[machine.Namespace]
	if !slices.Contains(queue, machine.Name) {
		queue = append(queue, machine.Name)
		t.queues[machine.Namespace] = queue
	}
	return queue[0] == machine.Name
}

// end must follow every pass but one that was queued, since a machine may have no more use for its turn.
// It returns the machine to wake, if the turn has gone to one.
func (t *claimQueue) end(machine client.ObjectKey) (next client.ObjectKey, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch queue := t.queues[machine.Namespace]; {
	case len(queue) == 0 || queue[0] != machine.Name:
		return next, false
	case len(queue) == 1:
		delete(t.queues, machine.Namespace)
		return next, false
	default:
		t.queues[machine.Namespace] = queue[1:]
		return client.ObjectKey{Namespace: machine.Namespace, Name: queue[1]}, true
	}
}
