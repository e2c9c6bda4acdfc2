package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/suggest"
)

// Fault is one kind of fault, on a host or on the whole lab.
type Fault struct{ Kind, Host string }

// Check refuses an unknown kind, and a host that is missing or out of place.
func (f Fault) Check() error {
	switch kind, found := Find(f.Kind); {
	case !found:
		return fmt.Errorf("the lab has no fault %q; %s", f.Kind, suggest.Hint(f.Kind, Names()))
	case kind.WholeLab && f.Host != "":
		return fmt.Errorf("%s is a fault of the whole lab; leave out the host", f.Kind)
	case !kind.WholeLab && f.Host == "":
		return fmt.Errorf("%s needs a host, such as host-0", f.Kind)
	}
	return nil
}

// Fits reports whether f is among the faults that pattern means. An empty field
// of pattern fits all.
func (f Fault) Fits(pattern Fault) bool {
	return (pattern.Kind == "" || pattern.Kind == f.Kind) && (pattern.Host == "" || pattern.Host == f.Host)
}

// Board knows which faults are in force, and makes one change at a time.
type Board struct {
	// Switch starts or ends a fault. Has tells the new state by then.
	Switch func(ctx context.Context, fault Fault, on bool) error
	Record func(journal.Event)

	changing sync.Mutex
	mu       sync.Mutex
	active   []Fault
}

// Inject starts a fault, unless it is in force.
func (b *Board) Inject(ctx context.Context, fault Fault) error {
	if err := fault.Check(); err != nil {
		return err
	}
	b.changing.Lock()
	defer b.changing.Unlock()
	if b.Has(fault) {
		return nil
	}
	kind, _ := Find(fault.Kind)
	began := time.Now()
	b.mark(fault, !kind.Once)
	err := b.Switch(ctx, fault, true)
	if err != nil && !kind.Once {
		// Half of it may have happened. If that cannot be undone, it stays to be healed.
		err = errors.Join(err, b.end(ctx, fault))
	}
	if err == nil || b.Has(fault) {
		b.Record(journal.Event{Time: began, Kind: journal.Fault, Host: fault.Host, Value: fault.Kind, Text: "fault " + fault.Kind})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", fault.Kind, err)
	}
	return nil
}

// Heal ends every fault that fits pattern, and goes on after one that it cannot end.
func (b *Board) Heal(ctx context.Context, pattern Fault) error {
	if _, found := Find(pattern.Kind); !found && pattern.Kind != "" {
		return pattern.Check()
	}
	b.changing.Lock()
	defer b.changing.Unlock()
	var errs []error
	// Healing a host may need the API server, so the lab's own faults go first.
	for _, wholeLab := range []bool{true, false} {
		for _, fault := range b.Active() {
			if !fault.Fits(pattern) || (fault.Host == "") != wholeLab {
				continue
			}
			if err := b.end(ctx, fault); err != nil {
				errs = append(errs, fmt.Errorf("healing %s: %w", fault.Kind, err))
				continue
			}
			b.Record(journal.Event{Kind: journal.Heal, Host: fault.Host, Value: fault.Kind, Text: "healed " + fault.Kind})
		}
	}
	return errors.Join(errs...)
}

func (b *Board) end(ctx context.Context, fault Fault) error {
	b.mark(fault, false)
	err := b.Switch(ctx, fault, false)
	b.mark(fault, err != nil)
	return err
}

func (b *Board) mark(fault Fault, active bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.active = slices.DeleteFunc(b.active, func(f Fault) bool { return f == fault }); active {
		b.active = append(b.active, fault)
	}
}

// Active returns the faults that are in force, oldest first.
func (b *Board) Active() []Fault {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.active)
}

// Has reports whether a fault is in force.
func (b *Board) Has(fault Fault) bool { return slices.Contains(b.Active(), fault) }

// On returns the kinds that are in force on a host, or with "" on the whole lab.
func (b *Board) On(host string) []string {
	kinds := []string{}
	for _, fault := range b.Active() {
		if fault.Host == host {
			kinds = append(kinds, fault.Kind)
		}
	}
	return kinds
}
