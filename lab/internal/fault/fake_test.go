package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

var errStuck = errors.New("stuck")

// broken has the state of each part of a lab that is not as it should be.
type broken map[string]any

// fakeLab is an Injector with the lab that it acts on.
type fakeLab struct {
	Injector
	broken broken
	// calls has each change that was asked for, as in "break BMC of a". Those in stuck fail.
	calls, stuck []string
	recorded     []string
}

func newFakeLab(t *testing.T, faults ...Fault) *fakeLab {
	lab := &fakeLab{broken: broken{}}
	lab.Record = func(event journal.Event) {
		lab.recorded = append(lab.recorded, fmt.Sprint(event.Kind, " ", event.Value, " ", event.Host))
	}
	lab.Target = func(f Fault) Target {
		h := fakeHost{lab, f.Host}
		if f.Host == "" {
			return Target{Fault: f, Services: lab}
		}
		return Target{Fault: f, Services: lab, BMC: h, Server: h, Downloads: h, Objects: h}
	}
	for _, f := range faults {
		require.NoError(t, lab.Inject(t.Context(), f))
	}
	lab.calls, lab.recorded = nil, nil
	return lab
}

func (l *fakeLab) set(part string, isBroken bool, state any) error {
	call := map[bool]string{true: "break ", false: "fix "}[isBroken] + part
	if l.broken["API server"] != nil && strings.HasPrefix(part, "PhysicalHost") {
		return ErrAPIServerDown
	}
	if l.calls = append(l.calls, call); slices.Contains(l.stuck, call) {
		return errStuck
	}
	if l.broken[part] = state; !isBroken {
		delete(l.broken, part)
	}
	return nil
}

func (l *fakeLab) SetDHCP(_ context.Context, up bool) error { return l.set("DHCP", !up, "down") }
func (l *fakeLab) KillManager(context.Context) error        { return l.set("manager", true, "killed") }

func (l *fakeLab) SetAPIServer(_ context.Context, up bool) error {
	return l.set("API server", !up, "down")
}

type fakeHost struct {
	lab  *fakeLab
	name string
}

func (h fakeHost) set(part string, isBroken bool, state any) error {
	return h.lab.set(part+" of "+h.name, isBroken, state)
}

func (h fakeHost) KillBMC()                                 { _ = h.set("BMC", true, "dead") }
func (h fakeHost) StartBMC(context.Context) error           { return h.set("BMC", false, nil) }
func (h fakeHost) ChangePassword() error                    { return h.set("Secret", true, "stale") }
func (h fakeHost) WritePassword(context.Context) error      { return h.set("Secret", false, nil) }
func (h fakeHost) CutPower(context.Context) error           { return h.set("power", true, "off") }
func (h fakeHost) SetLink(_ context.Context, up bool) error { return h.set("link", !up, "down") }
func (h fakeHost) SetCorrupt(on bool)                       { _ = h.set("image", on, "corrupt") }
func (h fakeHost) SetCut(on bool)                           { _ = h.set("downloads", on, "cut") }

func (h fakeHost) SetTraffic(_ context.Context, traffic Traffic) error {
	return h.set("traffic", traffic != Traffic{}, traffic)
}

func (h fakeHost) Swap(_ context.Context, name string, swapped bool) error {
	other := fakeHost{h.lab, name}
	return errors.Join(h.set("address", swapped, name), other.set("address", swapped, h.name),
		h.set("last probe", true, "stale"), other.set("last probe", true, "stale"))
}

func (h fakeHost) Probe(_ context.Context, name string) error {
	return h.lab.set("last probe of "+name, false, nil)
}

func (h fakeHost) SetDataDisk(_ context.Context, present bool) error {
	return h.set("data disk", present, "present")
}

func (h fakeHost) Connect(_ context.Context, to string) error {
	return h.set("connection", to != h.name, to)
}

func (h fakeHost) Create(context.Context) error {
	return h.lab.set("PhysicalHost "+h.name, false, nil)
}

func (h fakeHost) CreateAlias(_ context.Context, name string) error {
	return h.lab.set("PhysicalHost "+name, true, "alias of "+h.name)
}

func (h fakeHost) Delete(_ context.Context, name string) error {
	return h.lab.set("PhysicalHost "+name, name == h.name, "deleted")
}

func (h fakeHost) Restore(context.Context) error {
	return h.lab.set("PhysicalHost "+h.name, true, "restored")
}

func (h fakeHost) SetEraseStall(_ context.Context, on bool) error {
	return h.set("erase", on, "stalled")
}

func (h fakeHost) SetSlowLink(_ context.Context, slow bool) error {
	return h.set("switch port", slow, "slow")
}

func (h fakeHost) Hang(context.Context) error { return h.set("OS", true, "hung") }

func (h fakeHost) SetDiskFailed(_ context.Context, failed bool) error {
	return h.set("disk", failed, "failed")
}

func (h fakeHost) SetPartitioned(_ context.Context, partitioned bool) error {
	return h.set("network", partitioned, "cut off")
}
