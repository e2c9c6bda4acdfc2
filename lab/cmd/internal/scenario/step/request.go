package step

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "erase", Required: []string{"host"},
		Doc:   "Gives `spec.cleaning.request` a new value, and waits only until the provider has seen it",
		parse: parseRequest(deploy.CleaningRequest),
		undo:  undoFuncs{revertChanges: withdraw(deploy.CleaningRequest)},
	})
	register(Kind{
		Name: "inspect", Required: []string{"host"},
		Doc:   "Gives `spec.inspection.request` a new value, and waits only until the provider has seen it",
		parse: parseRequest(deploy.InspectionRequest),
		undo:  undoFuncs{revertChanges: withdraw(deploy.InspectionRequest)},
	})
	register(Kind{
		Name: "reboot", Required: []string{"host"}, Optional: []string{"mode"},
		Doc:   "Gives `spec.reboot.request` a new value, with the mode `Graceful` or `Hard`, and waits only until the provider has seen it",
		parse: parseReboot,
		undo:  undoFuncs{revertChanges: withdraw(deploy.Reboot)},
	})
}

// Request asks for a host to be erased, inspected or rebooted.
type Request struct {
	Host    string
	Setting deploy.HostSetting
	// Mode is set for a reboot.
	Mode infrav1.RebootMode
}

// requestedHosts has, for each kind of request, the hosts that have got one.
type requestedHosts map[deploy.HostSetting]map[string]bool

func parseRequest(setting deploy.HostSetting) func(*Parser, yamlfile.Node, []string) Action {
	return func(p *Parser, body yamlfile.Node, keys []string) Action {
		return Request{Host: p.host(body.Map(keys...).Need("host")), Setting: setting}
	}
}

func parseReboot(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	mode := m.Get("mode").OneOf("mode", []string{string(infrav1.RebootGraceful), string(infrav1.RebootHard)})
	return Request{Host: p.host(m.Need("host")), Setting: deploy.Reboot, Mode: cmp.Or(infrav1.RebootMode(mode), infrav1.RebootGraceful)}
}

func (a Request) Scope() Scope { return Scope{Host: a.Host} }

// Run returns once the status tells of this request, so that the next step does not check the last one.
func (a Request) Run(ctx context.Context, e *Env) error {
	requested, value := mapOf[requestedHosts](&e.state), deploy.NewRequest()
	if requested[a.Setting] == nil {
		requested[a.Setting] = map[string]bool{}
	}
	requested[a.Setting][a.Host] = true
	setting := a.Setting
	if a.Mode != "" {
		setting = deploy.RebootRequest(a.Mode)
	}
	if err := e.setOnHost(ctx, a.Host, setting, value); err != nil {
		return err
	}
	return labclient.Await(ctx, labclient.ClusterTimeout, func() error {
		host, err := e.host(ctx, a.Host)
		if err == nil && !a.seen(host.Status, value) {
			return fmt.Errorf("the provider has not seen the request; see: %s", e.Lab.Kubectl("describe physicalhost", a.Host))
		}
		return err
	})
}

func (a Request) seen(status infrav1.PhysicalHostStatus, value string) bool {
	switch a.Setting {
	case deploy.CleaningRequest:
		return status.Cleaning.ObservedRequest == value
	case deploy.Reboot:
		return status.Reboot.ObservedRequest == value
	}
	// An inspection's request counts as observed only when it has ended.
	c := meta.FindStatusCondition(status.Conditions, infrav1.HostInspectedCondition)
	begun := []string{infrav1.InspectionPendingReason, infrav1.InspectionInProgressReason, infrav1.InspectionNotConfiguredReason}
	return status.Inspection.ObservedRequest == value || (c != nil && slices.Contains(begun, c.Reason))
}

// withdraw removes the requests. Putting an earlier value back would ask again.
func withdraw(setting deploy.HostSetting) func(context.Context, *Env) error {
	return func(ctx context.Context, e *Env) error {
		return labclient.TryEach(slices.Sorted(maps.Keys(mapOf[requestedHosts](&e.state)[setting])), func(host string) error {
			return client.IgnoreNotFound(e.setOnHost(ctx, host, setting, ""))
		})
	}
}

func (e *Env) host(ctx context.Context, name string) (*infrav1.PhysicalHost, error) {
	host := &infrav1.PhysicalHost{ObjectMeta: labclient.Named(name)}
	return host, e.Lab.Kube.Get(ctx, client.ObjectKeyFromObject(host), host)
}

func (e *Env) setOnHost(ctx context.Context, host string, setting deploy.HostSetting, value string) error {
	// A write that Ctrl-C cut off might take effect after the clean-up.
	return write(ctx, func() error {
		return deploy.Target{Client: e.Lab.Kube}.SetOnHost(context.WithoutCancel(ctx), host, setting, value)
	})
}
