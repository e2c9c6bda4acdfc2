package journal

import (
	"slices"
	"sync"
	"time"
)

// kept is how many events a Journal holds at least. A provisioning run has about 100.
const kept = 50_000

// Journal holds the latest events. Its zero value is empty, and its methods may
// be called from any goroutine.
type Journal struct {
	mu     sync.Mutex
	events []Event
	last   int64
}

// Add numbers an event, and dates it unless it has a time.
func (j *Journal) Add(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if event.Time.IsZero() {
		event.Time = time.Now()
	}
	j.last++
	event.Seq = j.last
	if len(j.events) == 2*kept {
		j.events = slices.Delete(j.events, 0, kept)
	}
	j.events = append(j.events, event)
}

// After returns a copy of the first events, at most limit, that follow the one numbered seq.
func (j *Journal) After(seq int64, limit int) []Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	newer := int(min(max(j.last-seq, 0), int64(len(j.events))))
	return slices.Clone(j.events[len(j.events)-newer:][:min(newer, limit)])
}
