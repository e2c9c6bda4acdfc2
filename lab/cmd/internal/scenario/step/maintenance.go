package step

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "maintenance", Required: []string{"host"}, Optional: []string{"enabled"},
		Doc:   "Sets the host's `spec.maintenance`, or with `enabled: false` ends it. The clean-up also ends any that a remediation has begun",
		parse: parseMaintenance,
		undo:  undoFuncs{restoreHosts: restoreMaintenance},
	})
}

// Maintenance keeps a host from being claimed, or lets it be again.
type Maintenance struct {
	Host    string
	Enabled bool
}

// earlierMaintenance has the setting of each host that the scenario may change, from before it did.
type earlierMaintenance map[string]bool

func parseMaintenance(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	enabled, given := m.Get("enabled").Bool()
	return Maintenance{p.host(m.Need("host")), enabled || !given}
}

func (a Maintenance) Scope() Scope { return Scope{Host: a.Host} }

func (a Maintenance) Run(ctx context.Context, e *Env) error {
	if err := e.noteMaintenance(ctx, a.Host); err != nil {
		return err
	}
	return a.set(ctx, e)
}

func (a Maintenance) set(ctx context.Context, e *Env) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"maintenance": %s}}`, map[bool]string{true: "true", false: "null"}[a.Enabled]))
	return write(ctx, func() error {
		return e.Lab.Kube.Patch(context.WithoutCancel(ctx), &infrav1.PhysicalHost{ObjectMeta: labclient.Named(a.Host)}, patch)
	})
}

// noteMaintenance is for some hosts, or for all if none is named.
func (e *Env) noteMaintenance(ctx context.Context, only ...string) error {
	earlier := mapOf[earlierMaintenance](&e.state)
	return write(ctx, func() error {
		hosts, err := deploy.Target{Client: e.Lab.Kube}.Hosts(ctx)
		for name, host := range hosts {
			if _, known := earlier[name]; !known && (len(only) == 0 || slices.Contains(only, name)) {
				earlier[name] = host.Spec.Maintenance
			}
		}
		return err
	})
}

func restoreMaintenance(ctx context.Context, e *Env) error {
	earlier := mapOf[earlierMaintenance](&e.state)
	if len(earlier) == 0 {
		return nil
	}
	hosts, err := deploy.Target{Client: e.Lab.Kube}.Hosts(ctx)
	if err != nil {
		return err
	}
	return labclient.TryEach(slices.Sorted(maps.Keys(earlier)), func(name string) error {
		if host, exists := hosts[name]; !exists || host.Spec.Maintenance == earlier[name] {
			return nil
		}
		return Maintenance{name, earlier[name]}.set(ctx, e)
	})
}
