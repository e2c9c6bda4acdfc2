package step

import (
	"context"
	"fmt"
	"time"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

func init() {
	register(Kind{
		Name: "power", Required: []string{"host", "action"},
		Doc:   "Does `on`, `off` or `reboot` at the server's own buttons, as `b7lab power` does",
		parse: parsePower,
		undo:  noUndo, // The runner powers off the hosts that a scenario has started.
	})
}

// Power presses one of a server's buttons.
type Power struct{ Host, Action string }

func parsePower(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	return Power{p.host(m.Need("host")), m.Need("action").OneOf("action", []string{control.PowerOn, control.PowerOff, control.Reboot})}
}

func (a Power) Scope() Scope { return Scope{Host: a.Host} }

// Run returns once the lab has seen the change, so that the next step does not check the old boot.
func (a Power) Run(ctx context.Context, e *Env) error {
	history, err := e.Watch(ctx)
	if err != nil {
		return err
	}
	start := len(history)
	if err := e.Lab.Ask(ctx, control.Request{Op: control.Power, Host: a.Host, Power: a.Action}, nil); err != nil {
		return err
	}
	return labclient.Await(ctx, time.Minute, func() error {
		history, err := e.Watch(ctx)
		if err == nil && !a.isSeen(history, start) {
			return fmt.Errorf("the power of %s has not changed", a.Host)
		}
		return err
	})
}

// isSeen is also true of a server that was on, or off, already.
func (a Power) isSeen(history []journal.Event, start int) bool {
	if a.Action == control.Reboot {
		return countEvents(history[start:], a.Host, isBoot) > 0
	}
	on := false
	for _, event := range history {
		if event.Host == a.Host && event.Kind == journal.Power {
			on = isBoot(event)
		}
	}
	return on == (a.Action == control.PowerOn)
}
