package step

import (
	"context"
	"slices"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

func init() {
	register(Kind{
		Name: "hold", Required: []string{"host", "percent"},
		Doc:   "Makes the image server stop that host's download at that percentage",
		parse: parseHold,
		undo:  undoFuncs{endHolds: resumeAll},
	})
	register(Kind{
		Name: "resume", Required: []string{"host"},
		Doc:   "Lets a held download go on",
		parse: parseResume,
		undo:  noUndo,
	})
}

// Hold makes the image server stop a host's download at a percentage, from 0 to 100.
type Hold struct {
	Host    string
	Percent int
}

// heldHosts are those that a hold step has named.
type heldHosts map[string]bool

// activeHolds are the hosts that have not been resumed.
type activeHolds []string

func parseHold(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	a := Hold{Host: p.host(m.Need("host"))}
	a.Percent, _ = m.Need("percent").Int(0, 100, "%")
	mapOf[heldHosts](&p.state)[a.Host] = true
	return a
}

func (a Hold) Scope() Scope { return Scope{Host: a.Host} }

func (a Hold) Run(ctx context.Context, e *Env) error {
	holds := stateOf[activeHolds](&e.state)
	*holds = append(*holds, a.Host)
	return e.Lab.Ask(ctx, control.Request{Op: control.Hold, Host: a.Host, Percent: a.Percent}, nil)
}

func resumeAll(ctx context.Context, e *Env) error {
	hosts := slices.Clone(*stateOf[activeHolds](&e.state))
	return labclient.TryEach(hosts, func(host string) error { return Resume{host}.Run(ctx, e) })
}

// Resume ends a Hold.
type Resume struct{ Host string }

func parseResume(p *Parser, body yamlfile.Node, keys []string) Action {
	host := p.host(body.Map(keys...).Need("host"))
	p.requireHold(body, host)
	return Resume{host}
}

func (p *Parser) requireHold(node yamlfile.Node, host string) {
	if lacksHost(mapOf[heldHosts](&p.state), host) {
		node.Errorf("no earlier step holds %s; add one, such as hold: {host: %[1]s, percent: 50}", host)
	}
}

func (a Resume) Scope() Scope { return Scope{Host: a.Host} }

func (a Resume) Run(ctx context.Context, e *Env) error {
	err := e.Lab.Ask(ctx, control.Request{Op: control.Resume, Host: a.Host}, nil)
	if err == nil {
		holds := stateOf[activeHolds](&e.state)
		*holds = slices.DeleteFunc(*holds, func(host string) bool { return host == a.Host })
	}
	return err
}
