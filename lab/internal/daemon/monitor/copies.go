package monitor

import (
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// copies merges the versions of an object that is in two clusters during a
// move. Only the copy that arrived last counts.
type copies[T client.Object] struct {
	mu sync.Mutex
	// byName has each object's copies in the order of their arrival.
	byName map[string][]copyIn[T]
}

type copyIn[T client.Object] struct {
	cluster string
	object  T
}

// from returns the function that takes one cluster's versions, and passes on those that count.
func (c *copies[T]) from(cluster string, take func(T, change)) func(T, change) {
	return func(object T, update change) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.byName == nil {
			c.byName = map[string][]copyIn[T]{}
		}
		name := object.GetName()
		all := c.byName[name]
		i := slices.IndexFunc(all, func(other copyIn[T]) bool { return other.cluster == cluster })
		if i < 0 {
			i, all, update.arrivedIn = len(all), append(all, copyIn[T]{cluster: cluster}), cluster
		}
		all[i].object = object
		counts := i == len(all)-1
		if update.gone {
			all = slices.Delete(all, i, i+1)
		}
		if c.byName[name] = all; len(all) == 0 {
			delete(c.byName, name)
		}
		switch {
		case !counts:
		case update.gone && len(all) > 0:
			// A move that was undone.
			older := all[len(all)-1]
			take(older.object, change{afterGap: true, arrivedIn: older.cluster})
		default:
			take(object, update)
		}
	}
}
