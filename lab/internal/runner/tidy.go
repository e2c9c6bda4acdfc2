package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/scenario"
)

// prepare refuses a lab in which the clean-up would undo something of the user's.
func (p *play) prepare(ctx context.Context) error {
	status, err := p.lab.Status(ctx)
	if err != nil {
		return err
	}
	if len(status.Faults) > 0 {
		return fmt.Errorf("the lab has %s; end that with: b7lab heal", strings.Join(status.Faults, ", "))
	}
	for _, host := range status.Hosts {
		if host.State == string(infrav1.StateAvailable) && host.Consumer == "" {
			p.wasAvailable = append(p.wasAvailable, host.Name)
		}
		if len(host.Faults) > 0 && slices.Contains(p.scenario.Hosts(), host.Name) {
			return fmt.Errorf("%s has %s; end that with: b7lab heal %[1]s", host.Name, strings.Join(host.Faults, ", "))
		}
	}
	for _, provision := range provisions(p.scenario) {
		if err := p.checkRoomFor(ctx, provision, status.Hosts); err != nil {
			return err
		}
	}
	history, err := p.lab.history(ctx)
	p.first = len(history)
	return err
}

func (p *play) checkRoomFor(ctx context.Context, provision scenario.Provision, hosts []lab.Host) error {
	for _, host := range hosts {
		released := slices.ContainsFunc(p.scenario.Steps, func(step scenario.Step) bool {
			release, ok := step.Action.(scenario.Release)
			return ok && release.Machine == host.Consumer
		})
		if host.Name == provision.Host && host.Consumer != "" && !released {
			return fmt.Errorf("the machine %s holds %s; free it with: kubectl delete machine %[1]s", host.Consumer, host.Name)
		}
	}
	objects, err := p.manifest(ctx, provision, "")
	for _, object := range objects {
		err := p.lab.kube.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil {
			return fmt.Errorf("a %s named %s exists; give the scenario's machine another name, or: kubectl delete %s %[2]s",
				object.GetKind(), object.GetName(), strings.ToLower(object.GetKind()))
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return err
}

// cleanUp undoes all that the scenario has done, and goes on after an error.
func (p *play) cleanUp(ctx context.Context) error {
	errs := []error{p.heal(ctx, fault.Fault{})}
	if errors.Is(errs[0], control.ErrNoAnswer) {
		return control.ErrNoAnswer
	}
	history, err := p.lab.history(ctx)
	if err != nil {
		return errors.Join(errs[0], err)
	}
	hosts := p.hosts(history)
	errs = append(errs, p.powerOff(ctx, hosts))
	for _, host := range p.holds {
		errs = append(errs, p.lab.ask(ctx, control.Request{Op: control.Resume, Host: host}, nil))
	}
	for _, applied := range slices.Backward(p.applied) {
		errs = append(errs, p.undo(ctx, applied))
	}
	for _, name := range slices.Sorted(maps.Keys(p.machines)) {
		// One by one: Cluster API cannot delete a Machine whose Cluster is gone.
		for _, object := range slices.Backward(p.machines[name].objects) {
			if err := p.remove(ctx, object); err != nil {
				errs = append(errs, err)
				break
			}
		}
	}
	if p.flagged {
		errs = append(errs, p.setFlags(ctx, scenario.Manager{}))
	}
	// A server that was about to start has done so by now.
	errs = append(errs, p.powerOff(ctx, hosts))
	return errors.Join(append(errs, p.awaitAvailable(ctx, hosts))...)
}

// isOwn reports whether a host was free at the start, and nobody else has taken it.
func (p *play) isOwn(host lab.Host) bool {
	return slices.Contains(p.wasAvailable, host.Name) && (host.Consumer == "" || p.machines[host.Consumer] != nil)
}

// powerOff cuts the power of the scenario's own servers. One that is booting
// would miss the provider's request to shut down, and one that was released
// behind a dead BMC never got it.
func (p *play) powerOff(ctx context.Context, hosts []string) error {
	status, err := p.lab.Status(ctx)
	for _, host := range status.Hosts {
		if slices.Contains(hosts, host.Name) && host.Power == "On" && host.State != "Unknown" && p.isOwn(host) {
			err = errors.Join(err, p.lab.ask(ctx, control.Request{Op: control.Fault, Fault: fault.PowerCut, Host: host.Name}, nil))
		}
	}
	return err
}

// awaitAvailable waits until the hosts are fit for the next scenario.
func (p *play) awaitAvailable(ctx context.Context, hosts []string) error {
	return await(ctx, clusterTimeout, func() error {
		status, err := p.lab.Status(ctx)
		if err != nil {
			return final{err}
		}
		for _, host := range status.Hosts {
			if slices.Contains(hosts, host.Name) && p.isOwn(host) && host.State != string(infrav1.StateAvailable) {
				return fmt.Errorf("%s was Available, and is left %s; see: kubectl describe physicalhost %[1]s", host.Name, host.State)
			}
		}
		return nil
	})
}
