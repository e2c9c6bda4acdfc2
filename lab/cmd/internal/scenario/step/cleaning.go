package step

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "cleaning", Required: []string{"host", "mode"},
		Doc:   "Sets the host's `spec.cleaning.mode`: `OSDisk`, `Metadata`, `Full` or `Disabled`. It also holds for the releases of the clean-up",
		parse: parseCleaning,
		undo:  undoFuncs{restoreHosts: restoreModes},
	})
}

// Cleaning sets a host's cleaning mode.
type Cleaning struct{ Host, Mode string }

// earlierModes has each host's mode from before the scenario first set it.
type earlierModes map[string]infrav1.CleaningMode

func parseCleaning(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	return Cleaning{p.host(m.Need("host")), m.Need("mode").OneOf("mode", cleaningModes)}
}

func (a Cleaning) Scope() Scope { return Scope{Host: a.Host} }

func (a Cleaning) Run(ctx context.Context, e *Env) error {
	if earlier := mapOf[earlierModes](&e.state); earlier[a.Host] == "" {
		err := write(ctx, func() error {
			host, err := e.host(ctx, a.Host)
			if err == nil {
				earlier[a.Host] = host.CleaningMode()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return e.setOnHost(ctx, a.Host, deploy.CleaningMode, a.Mode)
}

func restoreModes(ctx context.Context, e *Env) error {
	earlier := mapOf[earlierModes](&e.state)
	return labclient.TryEach(slices.Sorted(maps.Keys(earlier)), func(host string) error {
		return client.IgnoreNotFound(e.setOnHost(ctx, host, deploy.CleaningMode, string(earlier[host])))
	})
}
