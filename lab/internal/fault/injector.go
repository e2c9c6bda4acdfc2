package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/output/suggest"
)

// Fault is one kind of fault, on a host or on the whole lab. With is the second
// host of a kind that takes a pair.
type Fault struct{ Kind, Host, With string }

// Check refuses an unknown kind, and a host that is missing or out of place.
func (f Fault) Check() error {
	switch kind, found := Find(f.Kind); {
	case !found:
		return fmt.Errorf("the lab has no fault %q; %s", f.Kind, suggest.Hint(f.Kind, Names()))
	case kind.WholeLab && f.Host != "":
		return fmt.Errorf("%s is a fault of the whole lab; leave out the host", f.Kind)
	case !kind.WholeLab && f.Host == "":
		return fmt.Errorf("%s needs a host, such as host-0", f.Kind)
	case kind.Pair && (f.With == "" || f.With == f.Host):
		return fmt.Errorf("%s needs two different hosts, such as host-0 and host-1", f.Kind)
	case !kind.Pair && f.With != "":
		return fmt.Errorf("%s takes no second host; leave out %s", f.Kind, f.With)
	}
	return nil
}

// Hosts returns those that have the fault. For the whole lab that is "".
func (f Fault) Hosts() []string {
	if f.With != "" {
		if kind, _ := Find(f.Kind); kind.Mutual {
			return []string{f.Host, f.With}
		}
	}
	return []string{f.Host}
}

// Fits reports whether f is among the faults that pattern means. An empty field
// of pattern fits all.
func (f Fault) Fits(pattern Fault) bool {
	return (pattern.Kind == "" || pattern.Kind == f.Kind) && (pattern.Host == "" || slices.Contains(f.Hosts(), pattern.Host))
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
	for _, host := range fault.Hosts() {
		if other := b.Partner(fault.Kind, host); other != "" {
			return fmt.Errorf("%s has %s with %s already; heal that first", host, fault.Kind, other)
		}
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
		b.record(fault, journal.Event{Time: began, Kind: journal.Fault, Text: "fault "})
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
			b.record(fault, journal.Event{Kind: journal.Heal, Text: "healed "})
		}
	}
	return errors.Join(errs...)
}

// record completes an event for each host that has the fault.
func (b *Board) record(fault Fault, event journal.Event) {
	event.Value, event.Text = fault.Kind, event.Text+fault.Kind
	if fault.With != "" {
		event.Text += " of " + fault.Host + " with " + fault.With
	}
	for _, event.Host = range fault.Hosts() {
		b.Record(event)
	}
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

// Partner returns the other host of a fault that a host has, or "".
func (b *Board) Partner(kind, host string) string {
	for _, fault := range b.Active() {
		switch {
		case !fault.Fits(Fault{Kind: kind, Host: host}):
		case fault.Host == host:
			return fault.With
		default:
			return fault.Host
		}
	}
	return ""
}

// On returns the kinds that are in force on a host, or with "" on the whole lab.
func (b *Board) On(host string) []string {
	kinds := []string{}
	for _, fault := range b.Active() {
		if slices.Contains(fault.Hosts(), host) {
			kinds = append(kinds, fault.Kind)
		}
	}
	return kinds
}
