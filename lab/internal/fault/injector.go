package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// Injector starts and ends faults, one at a time, and knows which are active.
type Injector struct {
	// Target returns what a fault acts on.
	Target func(Fault) Target
	Record func(journal.Event)

	changing sync.Mutex
	mu       sync.Mutex
	active   []Fault
}

// Inject starts a fault, unless it is active.
func (in *Injector) Inject(ctx context.Context, fault Fault) error {
	if err := fault.Check(); err != nil {
		return err
	}
	in.changing.Lock()
	defer in.changing.Unlock()
	if in.has(fault) {
		return nil
	}
	for _, host := range fault.Hosts() {
		if other := in.partner(fault.Kind, host); other != "" {
			return fmt.Errorf("%s has %s with %s already; heal that first", host, fault.Kind, other)
		}
	}
	kind, _ := Find(fault.Kind)
	began := time.Now()
	in.setActive(fault, !kind.Once)
	err := in.apply(ctx, fault, true)
	if errors.Is(err, ErrAPIServerDown) {
		in.setActive(fault, false)
	} else if err != nil && !kind.Once {
		// It may have taken effect in part. If that cannot be undone, it stays active.
		err = errors.Join(err, in.end(ctx, fault))
	}
	if err == nil || in.has(fault) {
		in.record(fault, journal.Event{Time: began, Kind: journal.Fault, Text: "fault "})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", fault.Kind, err)
	}
	return nil
}

// Heal ends every fault that fits pattern, and goes on after one that it cannot end.
func (in *Injector) Heal(ctx context.Context, pattern Fault) error {
	if _, found := Find(pattern.Kind); !found && pattern.Kind != "" {
		return pattern.Check()
	}
	in.changing.Lock()
	defer in.changing.Unlock()
	var errs []error
	// Healing a host may need the API server, so the lab's own faults go first.
	for _, wholeLab := range []bool{true, false} {
		for _, fault := range in.Active() {
			if !fault.Fits(pattern) || (fault.Host == "") != wholeLab {
				continue
			}
			if err := in.end(ctx, fault); err != nil {
				errs = append(errs, fmt.Errorf("healing %s: %w", fault.Kind, err))
				continue
			}
			in.record(fault, journal.Event{Kind: journal.Heal, Text: "healed "})
		}
	}
	return errors.Join(errs...)
}

// record completes an event for each host that has the fault.
func (in *Injector) record(fault Fault, event journal.Event) {
	event.Value, event.Text = fault.Kind, event.Text+fault.Kind
	if fault.With != "" {
		event.Text += " of " + fault.Host + " with " + fault.With
	}
	for _, event.Host = range fault.Hosts() {
		in.Record(event)
	}
}

func (in *Injector) end(ctx context.Context, fault Fault) error {
	in.setActive(fault, false)
	err := in.apply(ctx, fault, false)
	in.setActive(fault, err != nil)
	return err
}

// apply injects or heals a fault. The list of active faults must already show the change.
func (in *Injector) apply(ctx context.Context, fault Fault, on bool) error {
	kind, _ := Find(fault.Kind)
	target := in.Target(fault)
	if kind.traffic != nil {
		var traffic Traffic
		for _, name := range in.On(fault.Host) {
			if active, _ := Find(name); active.traffic != nil {
				active.traffic(&traffic)
			}
		}
		if err := target.BMC.SetTraffic(ctx, traffic); err != nil || kind.inject == nil {
			return err
		}
	}
	if on {
		return kind.inject(ctx, target)
	}
	return kind.heal(ctx, target)
}

func (in *Injector) setActive(fault Fault, active bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.active = slices.DeleteFunc(in.active, func(f Fault) bool { return f == fault }); active {
		in.active = append(in.active, fault)
	}
}

// Active returns the faults that are active, oldest first.
func (in *Injector) Active() []Fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.active)
}

func (in *Injector) has(fault Fault) bool { return slices.Contains(in.Active(), fault) }

// partner returns the other host of a fault that a host has, or "".
func (in *Injector) partner(kind, host string) string {
	for _, fault := range in.Active() {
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

// On returns the kinds that are active on a host, or with "" on the whole lab.
func (in *Injector) On(host string) []string {
	kinds := []string{}
	for _, fault := range in.Active() {
		if slices.Contains(fault.Hosts(), host) {
			kinds = append(kinds, fault.Kind)
		}
	}
	return kinds
}
