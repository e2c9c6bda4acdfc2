package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
)

// unknown is a host's state when the cluster does not answer.
const unknown = "Unknown"

// prepare refuses a lab in which the clean-up would undo something of the user's.
func (p *play) prepare(ctx context.Context) error {
	status, err := p.lab.Status(ctx)
	if err != nil {
		return err
	}
	if len(status.Faults) > 0 {
		return fmt.Errorf("the lab has %s; end that with: %s", strings.Join(status.Faults, ", "), p.lab.command("heal"))
	}
	p.before = map[string]lab.Host{}
	hosts := p.scenario.Hosts()
	for _, host := range status.Hosts {
		p.before[host.Name] = host
		if host.State == unknown {
			return fmt.Errorf("the cluster does not say which hosts are free; try again when this shows their states: %s", p.lab.command("status"))
		}
		named := p.scenario.Move || contains(hosts, host.Name)
		if named && host.Cluster == lab.TargetCluster {
			return fmt.Errorf("%s is held by %s, and scenarios start on %s; bring it back with: %s", host.Name, host.Cluster, lab.MgmtCluster, p.lab.moveBack())
		}
		if named && len(host.Faults) > 0 {
			return fmt.Errorf("%s has %s; end that with: %s", host.Name, strings.Join(host.Faults, ", "), p.lab.command("heal "+host.Name))
		}
	}
	checked := map[scenario.Provision]bool{}
	for _, provision := range provisions(p.scenario) {
		if checked[provision] {
			continue
		}
		checked[provision] = true
		if err := p.checkRoomFor(ctx, provision); err != nil {
			return err
		}
	}
	history, err := p.lab.history(ctx)
	p.first = len(history)
	return err
}

func (p *play) checkRoomFor(ctx context.Context, provision scenario.Provision) error {
	holder := p.before[provision.Host].Consumer
	released := slices.ContainsFunc(p.scenario.Steps, func(step scenario.Step) bool {
		release, ok := step.Action.(scenario.Release)
		return ok && release.Machine == holder
	})
	if holder != "" && !released {
		return fmt.Errorf("the machine %s holds %s; free it with: %s", holder, provision.Host, p.lab.kubectl("delete machine", holder))
	}
	objects, err := p.manifest(ctx, provision, "")
	for _, object := range objects {
		err := p.lab.kube.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil {
			return fmt.Errorf("a %s named %s exists; give the scenario's machine another name, or: %s",
				object.GetKind(), object.GetName(), p.lab.kubectl("delete", reference(object)))
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return err
}
