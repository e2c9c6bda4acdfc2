package step

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

func init() {
	register(Kind{
		Name: "fault", Required: []string{"kind"}, Optional: []string{"host", "with"},
		Doc:   "Starts a [fault](faults.md). `with` is the other host of `bmc-swapped` and `wrong-address`",
		parse: parseFault,
		undo:  undoFuncs{healFaults: Heal{}.Run},
	})
	register(Kind{
		Name: "heal", Optional: []string{"kind", "host"},
		Doc:   "Ends those of the scenario's faults that match",
		parse: parseHeal,
		undo:  noUndo,
	})
}

// Fault breaks something. Host is empty for a fault of the whole lab, and With
// is the second host of a kind that takes one.
type Fault struct{ Kind, Host, With string }

// parsedFaults sums up the fault steps so far.
type parsedFaults struct {
	// heals has each heal step that would match one of them.
	heals map[Heal]bool
	// invalid is set if one had a problem. Any heal step might have been meant for that one.
	invalid bool
}

// activeFaults are those that have not been healed.
type activeFaults []fault.Fault

func parseFault(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	kind := faultKind(m.Need("kind"), m.Get("host"))
	if kind.Name != "" && !kind.WholeLab {
		m.Need("host")
	}
	a := Fault{Kind: kind.Name, Host: p.host(m.Get("host"))}
	if kind.Pair {
		if a.With = p.host(m.Need("with")); a.With != "" && a.With == a.Host {
			m.Get("with").Errorf("%s needs two different hosts; name another than %s", kind.Name, a.Host)
		}
	} else if kind.Name != "" {
		m.Get("with").Errorf("%s takes no second host; remove with", kind.Name)
	}
	parsed := stateOf[parsedFaults](&p.state)
	if parsed.heals == nil {
		parsed.heals = map[Heal]bool{}
	}
	for _, host := range fault.Fault(a).Hosts() {
		for _, heal := range []Heal{{a.Kind, host}, {Kind: a.Kind}, {Host: host}} {
			parsed.heals[heal] = true
		}
	}
	parsed.invalid = parsed.invalid || fault.Fault(a).Check() != nil
	return a
}

func faultKind(name, host yamlfile.Node) fault.Kind {
	kind, _ := fault.Find(name.OneOf("fault", fault.Names()))
	if kind.WholeLab {
		host.Errorf("%s is a fault of the whole lab; remove host", kind.Name)
	}
	return kind
}

func (a Fault) Scope() Scope { return Scope{Host: a.Host, OtherHost: a.With, WholeLab: a.Host == ""} }

func (a Fault) Run(ctx context.Context, e *Env) error {
	active := stateOf[activeFaults](&e.state)
	*active = append(*active, fault.Fault(a))
	return e.Lab.Ask(ctx, control.Request{Op: control.Fault, Fault: a.Kind, Host: a.Host, With: a.With}, nil)
}

// Heal ends those of the scenario's own faults that match. An empty field matches all.
type Heal struct{ Kind, Host string }

func parseHeal(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	kind := faultKind(m.Get("kind"), m.Get("host"))
	a, parsed := Heal{kind.Name, p.host(m.Get("host"))}, stateOf[parsedFaults](&p.state)
	if kind.Once {
		m.Get("kind").Errorf("%s happens once and leaves nothing to heal; remove this step", kind.Name)
	} else if a != (Heal{}) && !parsed.heals[a] && !parsed.invalid {
		body.Errorf("no earlier fault step fits this heal; it ends only what the scenario began, and a hold ends with resume")
	}
	return a
}

func (a Heal) Scope() Scope { return Scope{Host: a.Host} }

// Run heals the faults of the whole lab first, because healing a host may need the API server.
func (a Heal) Run(ctx context.Context, e *Env) error {
	active := stateOf[activeFaults](&e.state)
	slices.SortStableFunc(*active, func(a, b fault.Fault) int { return strings.Compare(a.Host, b.Host) })
	var errs []error
	*active = slices.DeleteFunc(*active, func(f fault.Fault) bool {
		if !f.Fits(fault.Fault{Kind: a.Kind, Host: a.Host}) || slices.ContainsFunc(errs, labclient.IsLost) {
			return false
		}
		err := e.Lab.Ask(ctx, control.Request{Op: control.Heal, Fault: f.Kind, Host: f.Host}, nil)
		errs = append(errs, err)
		return err == nil
	})
	return errors.Join(errs...)
}
