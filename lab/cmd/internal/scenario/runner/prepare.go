package runner

import (
	"context"
	"fmt"
	"strings"

	"github.com/beskar7-lab/beskar7/lab"
)

// stateUnknown is a host's state when the cluster does not answer.
const stateUnknown = "Unknown"

// prepare refuses a lab in which the clean-up would undo something of the user's.
func (r *run) prepare(ctx context.Context) error {
	status, err := r.lab.Status(ctx)
	if err != nil {
		return err
	}
	if len(status.Faults) > 0 {
		return fmt.Errorf("the lab has %s; end that with: %s", strings.Join(status.Faults, ", "), r.lab.Command("heal"))
	}
	r.before = map[string]lab.Host{}
	hosts := r.scenario.Hosts()
	for _, host := range status.Hosts {
		r.before[host.Name] = host
		if host.State == stateUnknown {
			return fmt.Errorf("the cluster does not say which hosts are free; try again when this shows their states: %s", r.lab.Command("status"))
		}
		named := r.scenario.Move || hosts.Has(host.Name)
		if named && host.Cluster == lab.TargetCluster {
			return fmt.Errorf("%s is held by %s, and scenarios start on %s; bring it back with: %s", host.Name, host.Cluster, lab.MgmtCluster, r.moveBackCommand())
		}
		if named && len(host.Faults) > 0 {
			return fmt.Errorf("%s has %s; end that with: %s", host.Name, strings.Join(host.Faults, ", "), r.lab.Command("heal "+host.Name))
		}
	}
	released := map[string]bool{}
	for _, s := range r.scenario.Steps {
		if scope := s.Scope(); scope.Deletes {
			released[scope.Machine] = true
		}
	}
	for _, s := range r.scenario.Steps {
		scope := s.Scope()
		if holder := r.before[scope.Host].Consumer; scope.Creates && holder != "" && !released[holder] {
			return fmt.Errorf("the machine %s holds %s; free it with: %s", holder, scope.Host, r.lab.Kubectl("delete machine", holder))
		}
		if err := s.Preflight(ctx, r.env); err != nil {
			return err
		}
	}
	history, err := r.lab.History(ctx)
	r.env.Start = len(history)
	return err
}
