package machine

import (
	"errors"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// errQueued ends a pass, without the usual write of its status, until it is the machine's turn.
var errQueued = errors.New("another machine is claiming a host")

// turns lets one machine of a namespace look for a host at a time, and keeps no
// worker waiting for that.
//
// So machines do not race for one host. And a busy API server admits new runs only
// as fast as it finishes old ones: a thousand that began at once would all crawl,
// each with its timeout running, its BMC being polled and its connections open.
type turns struct {
	mu sync.Mutex
	// lines has the machines of each namespace that want a turn. The first has it.
	lines map[string][]string
}

// take reports whether it is the machine's turn, and else puts it in line.
func (t *turns) take(machine client.ObjectKey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string][]string{}
	}
	line := t.lines[machine.Namespace]
	if !slices.Contains(line, machine.Name) {
		line = append(line, machine.Name)
		t.lines[machine.Namespace] = line
	}
	return line[0] == machine.Name
}

// end must follow every pass but one that is put in line, since a machine may have no more use for its turn.
// It returns the machine to wake, if the turn has gone to one.
func (t *turns) end(machine client.ObjectKey) (next client.ObjectKey, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch line := t.lines[machine.Namespace]; {
	case len(line) == 0 || line[0] != machine.Name:
		return next, false
	case len(line) == 1:
		delete(t.lines, machine.Namespace)
		return next, false
	default:
		t.lines[machine.Namespace] = line[1:]
		return client.ObjectKey{Namespace: machine.Namespace, Name: line[1]}, true
	}
}
