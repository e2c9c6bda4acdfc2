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
		Name: "bootMethod", Required: []string{"host", "method"},
		Doc:   "Sets the host's `spec.bootMethod`: `PXE` or `VirtualMedia`. It also holds for the erases of the clean-up",
		parse: parseBootMethod,
		undo:  undoFuncs{restoreHosts: restoreMethods},
	})
}

// BootMethod sets how a host gets the inspector.
type BootMethod struct{ Host, Method string }

// earlierMethods has each host's method, which may be empty, from before the scenario first set it.
type earlierMethods map[string]infrav1.BootMethod

func parseBootMethod(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	return BootMethod{p.host(m.Need("host")), m.Need("method").OneOf("method", []string{string(infrav1.BootMethodPXE), string(infrav1.BootMethodVirtualMedia)})}
}

func (a BootMethod) Scope() Scope { return Scope{Host: a.Host} }

func (a BootMethod) Run(ctx context.Context, e *Env) error {
	earlier := mapOf[earlierMethods](&e.state)
	if _, known := earlier[a.Host]; !known {
		err := write(ctx, func() error {
			host, err := e.host(ctx, a.Host)
			if err == nil {
				earlier[a.Host] = host.Spec.BootMethod
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return e.setOnHost(ctx, a.Host, deploy.BootMethod, a.Method)
}

func restoreMethods(ctx context.Context, e *Env) error {
	earlier := mapOf[earlierMethods](&e.state)
	return labclient.TryEach(slices.Sorted(maps.Keys(earlier)), func(host string) error {
		return client.IgnoreNotFound(e.setOnHost(ctx, host, deploy.BootMethod, string(earlier[host])))
	})
}
