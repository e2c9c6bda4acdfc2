package step

import (
	"context"
	"errors"
	"time"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

func init() {
	register(Kind{
		Name: "netboot", Required: []string{"host"},
		Doc:   "Restarts the server from the network, from cold",
		parse: parseNetboot,
		undo:  noUndo, // The runner powers off the hosts that a scenario has started.
	})
}

// Netboot restarts a host from the network, as a person at its BMC would.
type Netboot struct{ Host string }

func parseNetboot(p *Parser, body yamlfile.Node, keys []string) Action {
	return Netboot{p.host(body.Map(keys...).Need("host"))}
}

func (a Netboot) Scope() Scope { return Scope{Host: a.Host} }

// Run returns once the lab has seen the new boot, so that the next step does not check the old one.
func (a Netboot) Run(ctx context.Context, e *Env) error {
	history, err := e.Watch(ctx)
	if err != nil {
		return err
	}
	start := len(history)
	if err := e.Lab.Ask(ctx, control.Request{Op: control.Netboot, Host: a.Host}, nil); err != nil {
		return err
	}
	return labclient.Await(ctx, time.Minute, func() error {
		history, err := e.Watch(ctx)
		if err == nil && countEvents(history[start:], a.Host, isBoot) == 0 {
			return errors.New(a.Host + " has not been powered on")
		}
		return err
	})
}
